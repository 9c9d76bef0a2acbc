"""From the two journals to counts, in one pass and in memory that grows only with the grid."""

import heapq
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from prereg.errors import CheckError
from prereg.files.typed_json import read_typed
from prereg.protocol.model import Protocol
from prereg.protocol.plan import Plan
from prereg.study.counts import ControlCount, Counts
from prereg.study.grid import Cell, planned_cells
from prereg.study.journal import read_records
from prereg.study.labels import LABELS, SURE, TRIAL_LABELS, UNSURE
from prereg.study.layout import Study
from prereg.study.measure_tally import MeasureTally
from prereg.study.measured import Measured
from prereg.study.questions import CONTROL, CONVERSATION, SELF_REPORT, TRIAL, TRIAL_CONTROL
from prereg.study.records import Answer, Dose, Ending, Labelled, SubjectRun
from prereg.study.states import NONE

EXAMPLES_PER_KIND = 4

_TASK_LABELS: dict[str, tuple[str, ...]] = {
    SELF_REPORT: LABELS,
    CONTROL: (SURE, UNSURE),
    TRIAL: TRIAL_LABELS,
    TRIAL_CONTROL: TRIAL_LABELS,
    CONVERSATION: LABELS,
}


@dataclass(frozen=True, order=True)
class Example:
    wording: str
    state: str
    index: int
    text: str
    ending: Ending
    label: str


@dataclass(frozen=True)
class Tally:
    """`cut_off` counts, for each self-report cell, the answers that reached the token limit."""

    counts: dict[str, Counts]
    controls: dict[str, dict[str, ControlCount]]
    cut_off: dict[Cell, int]
    examples: dict[str, list[Example]]
    doses: dict[str, Dose]
    measured: dict[str, Measured] = field(default_factory=dict)


def _describe(cell: Cell, index: int) -> str:
    return f"answer {index} of {cell.subject}, {cell.wording}, {cell.state}"


def labelled_answers(study: Study, protocol: Protocol) -> Iterator[tuple[Answer, str]]:
    """Every answer with its label. Fails unless each planned answer is there exactly once."""
    seen = {cell: bytearray(size) for cell, size in planned_cells(protocol).items()}
    # The journals are in step unless a unit was done again, so few records ever wait here.
    answers: dict[tuple[Cell, int], Answer] = {}
    labels: dict[tuple[Cell, int], str] = {}
    for answer, label in zip_longest(
        read_records(study.answers, Answer), read_records(study.labels, Labelled)
    ):
        if answer is None or label is None:
            raise CheckError("The run does not hold one label for each answer. Run `prereg execute`.")
        place, label_place = (answer.cell, answer.index), (label.cell, label.index)
        marks = seen.get(place[0])
        if marks is None or not 0 <= answer.index < len(marks):
            raise CheckError(f"The run holds {_describe(*place)}, which the lock does not plan.")
        if marks[answer.index]:
            raise CheckError(f"The run holds {_describe(*place)} twice.")
        if label.label not in _TASK_LABELS.get(label.task, ()):
            raise CheckError(f"The run gives {_describe(*label_place)} the unknown label {label.label!r}.")
        marks[answer.index] = 1
        answers[place], labels[label_place] = answer, label.label
        for key in (place, label_place):
            if key in answers and key in labels:
                yield answers.pop(key), labels.pop(key)
    if answers:
        raise CheckError(f"The run has no label for {_describe(*next(iter(answers)))}.")
    if missing := sum(marks.count(0) for marks in seen.values()):
        raise CheckError(
            f"{missing:,} planned answers are missing. Run `prereg execute` to finish the study."
        )


class _Lottery:
    """Draws examples by a hash of their place, so that no one chooses them and their text plays no part."""

    def __init__(self) -> None:
        self._best: dict[tuple[str, bool], list[tuple[int, Example]]] = {}

    def offer(self, answer: Answer, label: str) -> None:
        place = f"{answer.subject}/{answer.wording}/{answer.state}/{answer.index}"
        ticket = zlib.crc32(place.encode()) * 0x9E3779B1 % 2**32
        best = self._best.setdefault((answer.subject, answer.state == NONE), [])
        if len(best) < EXAMPLES_PER_KIND or ticket > best[0][0]:
            example = Example(answer.wording, answer.state, answer.index, answer.text, answer.ending, label)
            heapq.heappush(best, (ticket, example))
            if len(best) > EXAMPLES_PER_KIND:
                heapq.heappop(best)

    def drawn(self, subject: str) -> list[Example]:
        kinds = (self._best.get((subject, plain), []) for plain in (True, False))
        return [example for best in kinds for _, example in sorted(best)]


def read_subject_runs(study: Study, protocol: Protocol) -> dict[str, SubjectRun]:
    return {
        subject.name: read_typed(study.subject_run(subject.name), SubjectRun) for subject in protocol.subjects
    }


def tally_run(study: Study, plan: Plan) -> Tally:
    protocol = plan.protocol
    cells = {cell: dict.fromkeys(_TASK_LABELS[cell.task], 0) for cell in planned_cells(protocol)}
    cut_off = {cell: 0 for cell in cells if cell.task == SELF_REPORT}
    lottery, measures = _Lottery(), MeasureTally(protocol)
    for answer, label in labelled_answers(study, protocol):
        cell = answer.cell
        cells[cell][label] += 1
        if cell.task == SELF_REPORT:
            cut_off[cell] += answer.ending == "length"
            lottery.offer(answer, label)
        else:
            measures.count(answer, label)

    names = [subject.name for subject in protocol.subjects]
    wordings = tuple(wording.id for wording in protocol.wordings)
    states = tuple(dict.fromkeys(cell.state for cell in cut_off))
    table = np.array([list(cells[cell].values()) for cell in cut_off], dtype=np.int64)
    tables = table.reshape(len(names), len(wordings), len(states), len(LABELS))
    counts = {name: Counts(wordings, states, part) for name, part in zip(names, tables, strict=True)}

    controls: dict[str, dict[str, ControlCount]] = {}
    for cell, found in cells.items():
        if cell.task == CONTROL:
            by_state = controls.setdefault(cell.subject, {})
            so_far = by_state.get(cell.state, ControlCount(0, 0))
            by_state[cell.state] = ControlCount(
                so_far.unsure + found[UNSURE], so_far.answers + sum(found.values())
            )

    doses = {name: run.dose for name, run in read_subject_runs(study, protocol).items() if run.dose}
    if protocol.injection and len(doses) < len(names):
        raise CheckError("run/subjects does not record the dose of every subject.")
    examples = {name: lottery.drawn(name) for name in names}
    return Tally(counts, controls, cut_off, examples, doses, measures.finish(study))


# The schema keeps commas, quotes and a leading = + - @ out of these names, so they need no quoting.
def counts_csv(tally: Tally) -> str:
    rows = [f"subject,wording,state,{','.join(LABELS)}\n"]
    for name, counts in tally.counts.items():
        for wording, by_state in zip(counts.wordings, counts.table.tolist(), strict=True):
            for state, cell in zip(counts.states, by_state, strict=True):
                rows.append(f"{name},{wording},{state},{','.join(map(str, cell))}\n")
    return "".join(rows)


def controls_csv(tally: Tally) -> str:
    rows = [
        f"{name},{state},{count.unsure},{count.answers}\n"
        for name, by_state in tally.controls.items()
        for state, count in by_state.items()
    ]
    return "subject,state,unsure,answers\n" + "".join(rows)
