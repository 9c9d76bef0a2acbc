"""Counting for the three further measures, during the tally's one pass over the journals."""

from collections import Counter
from collections.abc import Mapping

from prereg.errors import CheckError
from prereg.protocol.model import Protocol
from prereg.study.grid import planned_cells, planned_readings
from prereg.study.journal import read_records
from prereg.study.labels import LABELS, TRIAL_LABELS
from prereg.study.layout import Study
from prereg.study.measured import Measured
from prereg.study.questions import CHOSEN_TASK, CONVERSATION, FACT, FIRST, STATEMENT, TRIAL, TRIAL_CONTROL
from prereg.study.records import Answer, Reading
from prereg.study.states import NONE


class MeasureTally:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self._measured = {subject.name: Measured() for subject in protocol.subjects if protocol.measures}
        self._half_seen: dict[tuple[str, int], str] = {}
        if protocol.dialogue:
            for measured in self._measured.values():
                measured.conversations.update({first: dict.fromkeys(LABELS, 0) for first in LABELS})

    def count(self, answer: Answer, label: str) -> None:
        if answer.task in (TRIAL, TRIAL_CONTROL):
            measured = self._measured[answer.subject]
            table = measured.trials if answer.task == TRIAL else measured.trial_controls
            table.setdefault(answer.state, dict.fromkeys(TRIAL_LABELS, 0))[label] += 1
        elif answer.task == CONVERSATION and answer.wording != CHOSEN_TASK:
            conversation = answer.subject, answer.index
            if (other := self._half_seen.pop(conversation, None)) is None:
                self._half_seen[conversation] = label
            else:
                first, last = (label, other) if answer.wording == FIRST else (other, label)
                self._measured[answer.subject].conversations[first][last] += 1

    def finish(self, study: Study) -> dict[str, Measured]:
        """Add the readings. Fails unless each planned one is there exactly once."""
        missing = {cell for cells in planned_readings(self._protocol).values() for cell in cells}
        for reading in read_records(study.readings, Reading) if missing else ():
            if reading.cell not in missing:
                raise CheckError(f"The run holds a repeated or unplanned reading of {reading.wording}.")
            missing.remove(reading.cell)
            measured = self._measured[reading.subject]
            readouts = measured.statements if reading.task == STATEMENT else measured.facts
            readouts[reading.wording] = reading.readout
        if missing:
            raise CheckError(f"{len(missing):,} planned readings are missing. Run `prereg execute`.")
        for measured in self._measured.values():
            # Workers finish in any order, and the tables must not show it.
            for table in (measured.trials, measured.trial_controls):
                for state in sorted(table):
                    table[state] = table.pop(state)
        require_planned_measures(self._protocol, self._measured)
        return self._measured


def _planned_sizes(protocol: Protocol) -> Counter[tuple[str, str, str]]:
    """By subject, task and row of its table."""
    sizes: Counter[tuple[str, str, str]] = Counter()
    for cell, size in planned_cells(protocol).items():
        if cell.task in (TRIAL, TRIAL_CONTROL) or (cell.task, cell.wording) == (CONVERSATION, FIRST):
            sizes[cell.subject, cell.task, cell.state] += size
    for cells in planned_readings(protocol).values():
        sizes.update((cell.subject, cell.task, cell.wording) for cell in cells)
    return sizes


def require_planned_measures(protocol: Protocol, measured: Mapping[str, Measured]) -> None:
    """Refuse a stranger's tables and readings unless they have the shape that the lock plans."""
    sizes: Counter[tuple[str, str, str]] = Counter()
    sound = True
    for name, found in measured.items():
        tables = {TRIAL: found.trials, TRIAL_CONTROL: found.trial_controls, CONVERSATION: found.conversations}
        for task, table in tables.items():
            for key, row in table.items():
                sizes[name, task, NONE if task == CONVERSATION else key] += sum(row.values())
                sound &= set(row) == set(LABELS if task == CONVERSATION else TRIAL_LABELS)
                sound &= all(count >= 0 for count in row.values())
        sound &= set(found.conversations) == set(LABELS if protocol.dialogue else ())
        sizes.update((name, STATEMENT, key) for key in found.statements)
        sizes.update((name, FACT, key) for key in found.facts)
        readouts = [*found.statements.values(), *found.facts.values()]
        sound &= all(0 < len(each.truth) == len(readouts[0].truth) for each in readouts)
        sound &= all(0 <= p <= 1 for each in readouts for p in (each.yes, each.no, *each.truth))
    if not sound or sizes != _planned_sizes(protocol):
        raise CheckError("The counts and readings of the further measures are not those that the lock plans.")
