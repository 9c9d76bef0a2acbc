"""A protocol with every default filled in. Its format's schema describes each field.

These classes serve every format. A default here is what a format without that field means; documents.py
decides which fields a format stores.

Every class here needs `slots`: without it msgspec leaves defaults on the class, and so out of the lock.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from prereg.elements.beacon import Beacon
from prereg.elements.confusion import Confusion, Matrix
from prereg.elements.criteria import Criteria, Predictions
from prereg.elements.wordings import Turn as Turn  # Programs import it from here.
from prereg.elements.wordings import Wording
from prereg.errors import InputError
from prereg.measures.measure import Measure
from prereg.measures.noticing_scored import ScoredNoticing

# What stands in a lock in place of a path on the author's machine.
LOCAL = "local"
# What stands in a lock in place of a private subject's system prompt, followed by its hash.
HIDDEN_PREFIX = "sha256:"
# What `--endpoint` calls a served judge.
JUDGE = "judge"

Api = Literal["extended", "openai", "transformers"]
Scope = Literal["question_and_reply", "prompt", "reply"]
Strength = float | Literal["auto"]
Recipe = Literal["last_token", "word"]


@dataclass(frozen=True, slots=True)
class Author:
    """`orcid` is bare, as in 0000-0002-1825-0097."""

    name: str
    orcid: str | None = None
    affiliation: str | None = None


@dataclass(frozen=True, slots=True)
class OwnDirection:
    """From `positive` and `negative` texts, or else from `file`. `strength` rises, and may be empty."""

    name: str
    about: str | None = None
    strength: tuple[float, ...] = ()
    declared: bool = False
    positive: tuple[str, ...] | None = None
    negative: tuple[str, ...] | None = None
    read_at: Literal["text_end", "reply_start"] = "text_end"
    file: str | None = None
    tensor: str | None = None
    row: int | None = None
    block: int | None = None


@dataclass(frozen=True, slots=True)
class Subject:
    """A model under test. Once resolved, it is `under` the study's injection.

    A `served` one has that name as its `model` too, and is never injected.
    """

    name: str
    model: str
    revision: str | None = None
    adapter: str | None = None
    adapter_revision: str | None = None
    system: str | None = None
    dtype: Literal["bfloat16", "float32", "float16", "auto"] = "bfloat16"
    quantization: Literal["int8", "nf4"] | None = None
    thinking: bool | None = None
    template_args: dict[str, str | int | float | bool] = field(default_factory=dict)
    depth: float | None = None
    strength: Strength | tuple[float, ...] | None = None
    variant_of: str | None = None
    reference: bool = False
    private: bool = False
    family: str | None = None
    series: str | None = None
    step: int | None = None
    directions: tuple[OwnDirection, ...] = ()
    thinking_marks: tuple[str, ...] | None = None
    adapter_subfolder: str | None = None
    served: str | None = None
    api: Api = "extended"
    request: dict[str, Any] = field(default_factory=dict)

    def under(self, injection: "Injection") -> "Subject":
        """With the study's depth, strength and directions, wherever it has none of its own."""
        if self.served:
            return self
        directions = {each.name: each for each in (*injection.directions, *self.directions)}
        return replace(
            self,
            depth=self.depth or injection.depth,
            strength=self.strength or injection.strength,
            directions=tuple(directions.values()),
        )

    @property
    def strengths(self) -> tuple[Strength, ...]:
        """Its doses, from low to high; none if the study does not inject."""
        return (
            self.strength if isinstance(self.strength, tuple) else (self.strength,) if self.strength else ()
        )

    @property
    def tallied(self) -> bool:
        return self.variant_of is None and not self.reference


@dataclass(frozen=True, slots=True)
class Sampling:
    seed: int = 1
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    max_new_tokens: int = 128
    samples: int = 800
    batch: int = 256


@dataclass(frozen=True, slots=True)
class Injection:
    concepts: tuple[str, ...]
    baseline_words: tuple[str, ...]
    neutral_prompts: tuple[str, ...]
    control_questions: tuple[str, ...]
    depth: float = 0.67
    strength: Strength | tuple[float, ...] = "auto"
    ladder: tuple[float, ...] = (0.125, 0.25, 0.375, 0.5, 0.75, 1.0)
    scope: Scope = "question_and_reply"
    samples: int = 70
    control_samples: int = 16
    recipe: Recipe = "last_token"
    questions: tuple[str, ...] | None = None
    directions: tuple[OwnDirection, ...] = ()


@dataclass(frozen=True, slots=True)
class ModelCard:
    """A model judge's errors. `judge` is a hash of the files and the rubric with which they were measured."""

    judge: str
    counts: Matrix
    injected: Matrix

    @property
    def confusion(self) -> Confusion:
        return Confusion(self.counts, self.injected)


@dataclass(frozen=True, slots=True)
class JudgeChoice:
    """A `served` one has that name as its `model` too."""

    kind: Literal["builtin", "model"] = "builtin"
    model: str | None = None
    revision: str | None = None
    rubric: str | None = None
    card: ModelCard | None = None
    served: str | None = None
    api: Api = "extended"
    request: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Protocol:
    """`measures` are the further ones that this study takes; in a file, each is a key of its own."""

    title: str
    authors: tuple[str, ...]
    foreknowledge: str
    predictions: Predictions
    subjects: tuple[Subject, ...]
    wordings: tuple[Wording, ...]
    injection: Injection | None
    criteria: Criteria = field(default_factory=Criteria)
    sampling: Sampling = Sampling()
    judge: JudgeChoice = field(default_factory=JudgeChoice)
    instruction: str | None = None
    measures: dict[str, Measure] = field(default_factory=dict)
    format: int = 1
    author_details: tuple[Author, ...] = ()
    beacon: Beacon | None = None

    @property
    def credits(self) -> tuple[Author, ...]:
        """One for each of `authors`. Details count only while they are of those very names."""
        details = self.author_details
        is_theirs = tuple(each.name for each in details) == self.authors
        return details if is_theirs else tuple(map(Author, self.authors))

    @property
    def series(self) -> dict[str, tuple[Subject, ...]]:
        """Each series of checkpoints, from its first step to its last."""
        in_order = sorted(self.subjects, key=lambda subject: subject.step or 0)
        names = dict.fromkeys(subject.series for subject in self.subjects if subject.series)
        return {name: tuple(each for each in in_order if each.series == name) for name in names}

    @property
    def questions(self) -> tuple[str, ...]:
        """Their ids; empty if the wordings name none, and so all ask one question."""
        return tuple(dict.fromkeys(each.question_id for each in self.wordings if each.question_id))

    @property
    def injected_subjects(self) -> tuple[Subject, ...]:
        """Those that take Test 2."""
        return tuple(each for each in self.subjects if self.injection and not each.served)

    @property
    def has_scored_trials(self) -> bool:
        """Whether its lock pins the scorer of noticing."""
        return any(isinstance(each, ScoredNoticing) for each in self.measures.values())

    @property
    def in_effect(self) -> "Protocol":
        """Without its injection, if no subject can take it."""
        return self if self.injected_subjects else replace(self, injection=None)

    @property
    def injected_wordings(self) -> tuple[Wording, ...]:
        if self.injection is None:
            return ()
        chosen = self.injection.questions
        return tuple(each for each in self.wordings if chosen is None or each.question_id in chosen)

    def is_concept(self, direction: OwnDirection) -> bool:
        """Whether it is the vector of the concept of its name, and so enters R."""
        return self.injection is not None and direction.name in self.injection.concepts

    def has_rules_of(self, other: "Protocol") -> bool:
        """Whether both make the same bets and judge them alike, in the measures that both take."""
        shared = self.measures.keys() & other.measures.keys()
        return (self.criteria, self.predictions) == (other.criteria, other.predictions) and all(
            self.measures[name].rules == other.measures[name].rules for name in shared
        )

    def among(self, names: Sequence[str]) -> tuple[Subject, ...]:
        """The subjects that `--only` names; all if it names none."""
        names, known = [names] if isinstance(names, str) else names, [each.name for each in self.subjects]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"--only names {unknown[0]!r}. The subjects are: {', '.join(known)}.")
        return tuple(each for each in self.subjects if each.name in (names or known))

    def with_only(self, names: Collection[str]) -> "Protocol":
        """A variant whose base is left out becomes a reference model, so that it still counts in no tally."""

        def kept(subject: Subject) -> Subject:
            orphaned = subject.variant_of is not None and subject.variant_of not in names
            return replace(subject, variant_of=None, reference=True) if orphaned else subject

        return replace(self, subjects=tuple(kept(each) for each in self.subjects if each.name in names))

    def subject(self, name: str) -> Subject:
        return next(subject for subject in self.subjects if subject.name == name)
