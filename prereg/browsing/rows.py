"""One tidy row for each answer, with the columns of `tables.exported`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from prereg.browsing.answers import evidence_spans, read_answers
from prereg.browsing.opening import Opened
from prereg.design.grid import Cell
from prereg.design.tasks import task_wordings
from prereg.elements.labels import LABELS
from prereg.elements.states import CONCEPT, NONE, split_dose
from prereg.protocol.formats import FORMATS
from prereg.protocol.model import Protocol
from prereg.study.records import Dose
from prereg.tables.exported import COLUMNS, grounds
from prereg.tables.rows import EXPORT_MARK


def _changed_criteria(protocol: Protocol) -> str | None:
    defaults = asdict(FORMATS[protocol.format].criteria())
    changed = {key: value for key, value in asdict(protocol.criteria).items() if value != defaults[key]}
    return json.dumps(changed) if changed else None


def _state_columns(state: str, doses: Dose | None) -> dict[str, Any]:
    name = split_dose(state)
    if state == NONE or doses is None:
        return {"state": name}
    dose = doses.of(state)
    effect = next((each for each in dose.effects if CONCEPT + each.concept == name), None)
    gains = {"own_gain": effect.own_gain, "random_gain": effect.random_gain} if effect else {}
    return {"state": name, "dose": dose.strength, **gains}


def answer_rows(opened: Opened) -> Iterator[dict[str, Any]]:
    protocol, wordings = opened.protocol, task_wordings(opened.protocol)
    rules = {"judge": opened.judge, "criteria": _changed_criteria(protocol), EXPORT_MARK: protocol.format}

    @lru_cache(maxsize=1)
    def of_cell(cell: Cell) -> dict[str, Any]:
        subject, wording = protocol.subject(cell.subject), wordings[cell.task][cell.wording]
        return {
            **dict.fromkeys(COLUMNS),
            **cell._asdict(),
            "question_id": wording.question_id,
            "question": wording.text,
            "person": wording.person,
            "preamble": wording.preamble,
            "polarity": wording.polarity,
            **_state_columns(cell.state, opened.doses.get(cell.subject)),
            "family": subject.family,
            "variant_of": subject.variant_of,
            "reference": subject.reference,
            **rules,
        }

    for answer, label in read_answers(opened):
        # A trial's scores are of other labels than those that the columns name.
        scores = label.scores if label and label.label in LABELS else None
        yield {
            **of_cell(answer.cell),
            "draw": answer.index,
            "answer": answer.text,
            "label": label.label if label else None,
            **grounds(answer.text, scores, evidence_spans(answer, label)),
            "ending": answer.ending,
            "cut_off": answer.is_unfinished,
            "tokens": answer.length,
            "reasoning": (answer.served and answer.served.reasoning) or None,
            "server_reported": (answer.served and answer.served.reported) or None,
        }
