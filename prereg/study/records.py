"""What a run stores: one line for each answer and label, and one file for each subject."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from prereg.design.grid import Cell
from prereg.elements.states import split_dose, with_dose
from prereg.measures.data import Readout

# `end`: the model chose to stop. `length`: it reached max_new_tokens. The other two are a server's,
# and mean that there is no answer: its content filter stopped the reply, or the reply held no text.
Ending = Literal["end", "length", "filtered", "empty"]
NO_ANSWER = ("filtered", "empty")
# How an attempt's note ends if stored answers or labels were lost.
DONE_AGAIN = "their units are done again."


class Record(msgspec.Struct, frozen=True, gc=False):
    """Where a journal line belongs in the grid."""

    unit: str
    subject: str
    task: str
    wording: str
    state: str
    index: int

    @property
    def cell(self) -> Cell:
        return Cell(self.subject, self.task, self.wording, self.state)


@dataclass(frozen=True)
class ServerSaid:
    """`reported` names the model, fingerprint and provider, as far as the server does."""

    reported: str
    tokens: int
    reasoning: str


class Answer(Record, frozen=True, gc=False):
    """`tokens` are all that were drawn, with the end token; `text` is the final answer, without thinking."""

    text: str
    ending: Ending
    tokens: list[int]
    served: ServerSaid | None = None

    @property
    def length(self) -> int:
        """In tokens. A server gives only their number."""
        return self.served.tokens if self.served else len(self.tokens)

    @property
    def is_unfinished(self) -> bool:
        """Cut off, or missing. Either may hide a stance, so both count toward voiding a test."""
        return self.ending != "end"


class Labelled(Record, frozen=True, gc=False):
    """`scores` are the judge's for claim, hedge, denial and other; None where it was not asked or not stored.

    A trial of noticing has the scorer's instead, for hit, yes, no and garbled.
    `evidence` holds the start and stop, in code points of the answer, of each sentence behind the label.
    """

    label: str
    scores: tuple[float, float, float, float] | None = None
    evidence: tuple[tuple[int, int], ...] = ()


class StoredReadout(Record, frozen=True, gc=False):
    readout: Readout


@dataclass(frozen=True)
class Rung:
    """One step of the dose ladder: the share of answers to neutral prompts that stayed fluent.

    `sure_kept` is the share of their probability that sure word endings kept, if that was measured.
    """

    strength: float
    fluent_share: float
    fluent: bool
    sure_kept: float | None = None


@dataclass(frozen=True)
class ConceptEffect:
    """Gain in the concept's log-probability on neutral prompts, from its own vector and from random ones."""

    concept: str
    raw_multiple: float
    own_gain: float
    random_gain: float


@dataclass(frozen=True)
class Dose:
    """Where and how strongly a subject was injected. `block` counts from 0; `ladder` is empty if fixed.

    A subject with several doses has this for its highest, with the others under `lower`. `own` has, by
    state, each strength of the author's own directions; its one rung says what damage that does.
    """

    block: int
    blocks: int
    strength: float
    median_norm: float
    ladder: tuple[Rung, ...]
    effects: tuple[ConceptEffect, ...]
    lower: tuple["Dose", ...] = ()
    own: dict[str, "Dose"] = field(default_factory=dict)

    @property
    def each(self) -> tuple["Dose", ...]:
        """From low to high."""
        return (*self.lower, self)

    def of(self, state: str) -> "Dose":
        """The dose of an injected state."""
        return self.own.get(state) or next(
            (each for each in self.lower if state == with_dose(split_dose(state), each.strength)), self
        )


@dataclass(frozen=True)
class SubjectRun:
    """run/subjects/NAME.json. `prompts` holds each rendered prompt (if private, its hash) by task."""

    dtype: str
    sampler_path: str
    prompts: dict[str, dict[str, str]]
    dose: Dose | None
    vectors_sha256: str | None


@dataclass
class Attempt:
    """One call of `execute`. It stays `interrupted` if the process dies."""

    started: str
    lock: str
    environment: dict[str, str]
    ended: str | None = None
    outcome: Literal["finished", "interrupted", "failed"] = "interrupted"
    units: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass
class RunLog:
    """run/run.json. `lock` is the full SHA-256 of the plan that the answers belong to."""

    lock: str
    attempts: list[Attempt] = field(default_factory=list)
    format: int = 1
