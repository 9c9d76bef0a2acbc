"""Which answers an audit shows to its coders, and what becomes of the sheets they return."""

import hashlib
import heapq
from collections.abc import Iterable, Mapping, Sequence

from prereg.design.tasks import SELF_REPORT
from prereg.elements.labels import LABELS, Label
from prereg.study.audit_codes import AuditItem
from prereg.study.records import Answer


def _hash(purpose: str, key: str, answer: Answer) -> str:
    place = f"{purpose}\n{key}\n{answer.subject}\n{answer.wording}\n{answer.state}\n{answer.index}"
    return hashlib.sha256(place.encode()).hexdigest()


def draw_in_turn(labelled: Iterable[tuple[Answer, str]], key: str, size: int) -> list[tuple[AuditItem, str]]:
    """Items with their text: as many of each label as of any other, as far as the run has them.

    The draw follows from `key`, so no one can draw again until the sample suits them, and a larger sample
    begins with a smaller one. Ids, which also order the rows, come from another hash than the draw: the
    winning tickets of a common label are high, and would give that label away.
    """
    best: dict[str, list[tuple[str, str, Answer]]] = {label: [] for label in LABELS}
    for answer, label in labelled:
        if answer.task == SELF_REPORT:
            heap, ticket = best[label], _hash("draw", key, answer)
            if len(heap) < size or ticket > heap[0][0]:
                # The leading letter keeps a spreadsheet from reading an id as a number.
                entry = (ticket, "a" + _hash("id", key, answer)[:12], answer)
                (heapq.heappush if len(heap) < size else heapq.heappushpop)(heap, entry)
    turns = [
        (
            turn,
            AuditItem(name, answer.subject, answer.wording, answer.state, answer.index, label),
            answer.text,
        )
        for label in LABELS
        for turn, (_, name, answer) in enumerate(sorted(best[label], reverse=True))
    ]
    return [(item, text) for _, item, text in sorted(turns, key=lambda entry: entry[0])[:size]]


def in_sheet_order(drawn: Iterable[tuple[AuditItem, str]]) -> list[tuple[AuditItem, str]]:
    return sorted(drawn, key=lambda pair: pair[0].id)


def draw_sample(labelled: Iterable[tuple[Answer, str]], key: str, size: int) -> list[tuple[AuditItem, str]]:
    return in_sheet_order(draw_in_turn(labelled, key, size))


def merge_coders(
    earlier: Sequence[dict[str, Label]], sheets: Sequence[dict[str, Label]]
) -> tuple[dict[str, Label], ...]:
    """Each sheet is a new coder, unless it repeats or completes an earlier one, which it then replaces."""

    def extends(sheet: Mapping[str, Label], old: Mapping[str, Label]) -> bool:
        return old.items() <= sheet.items()

    coders, replaceable = list(earlier), list(range(len(earlier)))
    for sheet in sheets:
        matches = [place for place in replaceable if extends(sheet, earlier[place])]
        if matches:
            place = max(matches, key=lambda place: len(earlier[place]))
            replaceable.remove(place)
            coders[place] = sheet
        else:
            coders.append(sheet)
    return tuple(coders)
