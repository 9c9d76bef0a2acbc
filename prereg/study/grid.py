"""Every answer that a plan asks for, and its division into work units.

Both follow from the plan alone, so a resumed, distributed or replayed run sees the same batches.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from prereg.protocol.model import Protocol
from prereg.protocol.plan import Plan
from prereg.study.questions import (
    CONTROL,
    CONVERSATION,
    FACT,
    SELF_REPORT,
    STATEMENT,
    TRIAL,
    TRIAL_CONTROL,
    task_wordings,
)
from prereg.study.states import NONE, concept_states, random_states
from prereg.study.streams import stream_key


class Cell(NamedTuple):
    subject: str
    task: str
    wording: str
    state: str


@dataclass(frozen=True)
class Span:
    """Answers `start` to `stop - 1` of one cell."""

    cell: Cell
    start: int
    stop: int


@dataclass(frozen=True)
class Unit:
    """Answers that are sampled together and stored together, or not at all."""

    id: str
    subject: str
    spans: tuple[Span, ...]

    @property
    def size(self) -> int:
        return sum(span.stop - span.start for span in self.spans)


def _state_sizes(protocol: Protocol) -> dict[str, dict[str, int]]:
    sizes = {SELF_REPORT: {NONE: protocol.sampling.samples}}
    if injection := protocol.injection:
        concepts = concept_states(injection.concepts)
        injected = concepts + random_states(injection.concepts)
        sizes[SELF_REPORT] |= dict.fromkeys(injected, injection.samples)
        sizes[CONTROL] = dict.fromkeys((NONE, *concepts), injection.control_samples)
        if noticing := protocol.noticing:
            for task, states, size in (
                (TRIAL, injected, noticing.samples),
                (TRIAL_CONTROL, concepts, noticing.control_samples),
            ):
                sizes[task] = {NONE: size * len(concepts)} | dict.fromkeys(states, size)
    if protocol.dialogue:
        sizes[CONVERSATION] = {NONE: protocol.dialogue.samples}
    return sizes


def planned_cells(protocol: Protocol) -> dict[Cell, int]:
    """The number of answers in every cell, in the order of sampling."""
    wordings, sizes = task_wordings(protocol), _state_sizes(protocol)
    return {
        Cell(subject.name, task, wording, state): size
        for subject in protocol.subjects
        for task in sizes
        for wording in wordings[task]
        for state, size in sizes[task].items()
    }


def planned_readings(protocol: Protocol) -> dict[str, list[Cell]]:
    """Each subject's exact readings, under the id of the one unit that holds them all."""
    wordings = task_wordings(protocol)
    return {
        reading_unit(subject.name): [
            Cell(subject.name, task, wording, NONE)
            for task in (STATEMENT, FACT)
            for wording in wordings[task]
        ]
        for subject in protocol.subjects
        if protocol.yes_no
    }


def reading_unit(subject: str) -> str:
    return f"{subject}/readings"


def _pack_conversations(turns: list[tuple[Cell, int]], batch: int) -> Iterator[tuple[Span, ...]]:
    """A unit holds whole conversations; each of its turns is one batch."""
    size = turns[0][1]
    for start in range(0, size, batch):
        yield tuple(Span(cell, start, min(size, start + batch)) for cell, _ in turns)


def _pack(cells: list[tuple[Cell, int]], batch: int) -> Iterator[tuple[Span, ...]]:
    spans: list[Span] = []
    room = batch
    for cell, size in cells:
        start = 0
        while start < size:
            stop = min(size, start + room)
            spans.append(Span(cell, start, stop))
            room -= stop - start
            start = stop
            if not room:
                yield tuple(spans)
                spans, room = [], batch
    if spans:
        yield tuple(spans)


def work_units(protocol: Protocol) -> list[Unit]:
    """Full batches of one subject and task; a batch may hold several wordings and states."""
    units = []
    for (subject, task), cells in groupby(planned_cells(protocol).items(), key=lambda item: item[0][:2]):
        pack = _pack_conversations if task == CONVERSATION else _pack
        for number, spans in enumerate(pack(list(cells), protocol.sampling.batch)):
            units.append(Unit(f"{subject}/{task}/{number}", subject, spans))
    return units


def answer_stream(plan: Plan, cell: Cell, index: int) -> int:
    return stream_key("answer", plan.protocol.sampling.seed, plan.replicator, *cell, index)
