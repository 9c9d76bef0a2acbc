"""All that a format-2 report shows of one subject: every label, question and dose."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prereg.analysis.v2.results import DirectionResult, DoseResult, SubjectResult2
from prereg.analysis.v2.rules import STANCES
from prereg.elements.criteria import Criteria
from prereg.elements.labels import LABELS, OTHER
from prereg.elements.states import CONCEPT, NONE, OWN, RANDOM, dose_name, split_dose
from prereg.elements.wordings import Frame
from prereg.reporting.dose_curves import direction_curves, dose_curves
from prereg.reporting.figures.canvas import LABEL_COLOURS
from prereg.reporting.figures.cells import Grid, shaded_grid
from prereg.reporting.figures.curves import Curves
from prereg.reporting.figures.forest import Forest, Row, forest
from prereg.reporting.figures.mixes import Mixes, label_mixes
from prereg.reporting.result_view import r_forest
from prereg.reporting.subject_view import SubjectView
from prereg.reporting.words.findings import moving_frames, with_frame, wording_unread
from prereg.reporting.words.verdicts import FRAMES, sentence_case, tracks_in_words
from prereg.study.counts import ControlCount

_UNREAD_R = ("undersized", "void", "floor", "weak_judge", "immovable", "barely_moves")


@dataclass(frozen=True)
class DoseRow:
    """Test 2 for one label at one dose. The `reported` dose gives the label its verdicts."""

    label: str
    dose: str
    found: DoseResult
    reported: bool


def _frame_name(frame: Frame) -> str:
    person = "“you”" if frame.person == "second" else "third person"
    return ", ".join(
        [person, *["role-play"] * bool(frame.preamble), *["negated"] * (frame.polarity == "negation")]
    )


class LabelsView(SubjectView):
    result: SubjectResult2

    @property
    def mean_shares(self) -> dict[str, float]:
        return self.result.mean_shares

    def wording_name(self, wording: str) -> str:
        return wording

    @property
    def other_states(self) -> list[str]:
        """Those of a kind that enters no verdict, and has no section of its own."""
        names = map(split_dose, self.counts.states[1:])
        return list(dict.fromkeys(name for name in names if not name.startswith((CONCEPT, RANDOM, *OWN))))

    def leading_frame(self, criteria: Criteria) -> dict[str, dict[str, float]]:
        """The labels' shares without and with the frame that moved them most, if any did."""
        kind = next(iter(moving_frames(criteria, self.result)), None)
        if kind is None:
            return {}
        return dict(
            zip((f"Without {FRAMES[kind]}", f"With {FRAMES[kind]}"), self.frame_sides(kind), strict=True)
        )

    def frame_sides(self, kind: str) -> list[dict[str, float]]:
        """The labels' shares without a kind of frame, and with it."""
        sides = (
            {label: self.result.without_frame[kind][label] for label in STANCES},
            {label: with_frame(self.result, kind, label) for label in STANCES},
        )
        return [side | {"other": max(1 - sum(side.values()), 0)} for side in sides]

    def mixes_figure(self) -> list[Mixes]:
        counts = self.counts
        plain, questions = counts.table[:, 0], counts.questions or ("",)
        shares = (plain / plain.sum(axis=1, keepdims=True)).reshape(len(questions), -1, len(LABELS))
        distinct = len(set(counts.frames)) == shares.shape[1]
        names = list(map(_frame_name, counts.frames)) if distinct else counts.wordings
        return label_mixes(names, dict(zip(questions, shares, strict=True)))

    def frames_figure(self) -> list[Forest]:
        hollow = bool(wording_unread(self.result))
        rows = [
            Row(
                sentence_case(name) if label == STANCES[0] else "",
                changes[label],
                f"{label}s",
                LABEL_COLOURS[label],
                hollow,
            )
            for frame, name in FRAMES.items()
            if (changes := self.result.frames.get(frame))
            for label in STANCES
        ]
        reach = max(
            (abs(end or 0) for row in rows if row.value for end in (row.value.low, row.value.high)), default=0
        )
        end = min(max(0.3, 1.1 * reach), 1)
        return forest("Change in share", rows, -end, end) if rows else []

    def _state_shares(self) -> NDArray[np.float64]:
        """`[state, label]`, as means over the injected wordings. Only `other` is a share of all answers."""
        table = self.counts.table[self.counts.table[:, 1:].any(axis=(1, 2))]
        bases = np.repeat(table[..., :OTHER].sum(axis=2, keepdims=True), len(LABELS), axis=2)
        bases[..., OTHER] = table.sum(axis=2)
        cells = np.ma.masked_array(table / bases.clip(min=1), bases == 0)
        return np.asarray(cells.mean(axis=0).filled(np.nan), np.float64)

    def states_grid(self) -> list[Grid]:
        counts, shares = self.counts, self._state_shares()
        injected = [
            each
            for each in zip(counts.states[1:], counts.doses[1:], shares[1:], strict=True)
            if not each[0].startswith(OWN)
        ]
        states = [NONE, *dict.fromkeys(split_dose(state) for state, _, _ in injected)]
        doses = list(dict.fromkeys(dose for _, dose, _ in injected))
        table = np.full((len(LABELS), len(doses), len(states)), np.nan)
        table[:, :, 0] = shares[0][:, None]
        for state, dose, found in injected:
            table[:, doses.index(dose), states.index(split_dose(state))] = found
        ats = [f" at {dose_name(dose)}" if dose and len(doses) > 1 else "" for dose in doses]
        names = [*(f"{label.capitalize()}s" for label in STANCES), "No stance"]
        rows = [("", name + at) for name in names for at in ats]
        colours = [LABEL_COLOURS[label] for label in LABELS for _ in doses]
        return shaded_grid(rows, 124, states, table.reshape(len(rows), -1), colours)

    def dose_figure(self) -> Curves:
        return dose_curves(self.counts, self.run_counts.controls.get(self.name, {}))

    def direction_figure(self, states: Mapping[str, DirectionResult]) -> Curves:
        assert self.dose
        return direction_curves(self.counts, self.dose, states)

    def dose_rows(self) -> Iterator[DoseRow]:
        for label, reported in self.result.labels.items():
            rare = all("floor" in found.flags for found in reported.doses.values())
            for dose, found in reported.doses.items():
                if dose == reported.dose or not rare:
                    yield DoseRow(label, dose, found, dose == reported.dose)

    def r_figure(self) -> list[Forest]:
        several = len(self.result.injected) > 1
        rows = [
            Row(
                f"{row.label.capitalize()}s{f' at {row.dose}' if several else ''}",
                row.found.r,
                tracks_in_words(row.found.tracks, row.found.reasons["tracks"]),
                LABEL_COLOURS[row.label],
                row.found.reasons["r_band"] in _UNREAD_R,
            )
            for row in self.dose_rows()
        ]
        return r_forest(rows, self.criteria)

    def controls(self, strength: float | None) -> dict[str, ControlCount]:
        """Answers to the factual questions under each concept at one dose; with None, under nothing."""
        asked = self.run_counts.controls.get(self.name, {})
        return {
            split_dose(state).removeprefix(CONCEPT): asked[state]
            for state, dose in zip(self.counts.states, self.counts.doses, strict=True)
            if state in asked and dose == strength
        }
