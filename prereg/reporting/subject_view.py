"""All that the report shows of one subject, with its figures laid out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prereg.protocol.model import Criteria, Subject
from prereg.reporting.figures.canvas import LABEL_COLOURS, MUTED
from prereg.reporting.figures.cells import Grid, Shares, label_shares, share_grid
from prereg.reporting.figures.forest import Forest, Row, Threshold, forest
from prereg.reporting.phrases import dose_in_brief, in_words
from prereg.study.counts import Counts
from prereg.study.grid import SELF_REPORT, Cell
from prereg.study.labels import HEDGE
from prereg.study.records import SubjectRun
from prereg.study.results import VOIDING_FLAGS, Flag, SubjectResult, Test
from prereg.study.tally import Tally

_LONGEST_R_AXIS = 4.0


@dataclass(frozen=True, eq=False)
class SubjectView:
    subject: Subject
    result: SubjectResult
    run: SubjectRun
    tally: Tally
    criteria: Criteria

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def counts(self) -> Counts:
        return self.tally.counts[self.name]

    @property
    def voided_by(self) -> list[Flag]:
        return [flag for flag in self.result.flags if flag in VOIDING_FLAGS]

    @property
    def r_verdict(self) -> str:
        return "void" if self.voided_by else self.result.r_band

    def _undersized(self, test: Test) -> bool:
        return any(note.flag == "undersized" and note.test == test for note in self.result.flag_notes)

    @property
    def gap_decides_nothing(self) -> bool:
        return self.result.prediction == "not_testable" or self._undersized("wording")

    @property
    def r_decides_nothing(self) -> bool:
        return self.result.r_band == "not_testable" or self._undersized("injection")

    @cached_property
    def cut_off(self) -> NDArray[np.int64]:
        cells = self.tally.cut_off
        return np.array(
            [
                [cells[Cell(self.name, SELF_REPORT, wording, state)] for state in self.counts.states]
                for wording in self.counts.wordings
            ]
        )

    @property
    def cut_off_share(self) -> float:
        return float(self.cut_off.sum() / self.counts.table.sum())

    def _grid(self, found: NDArray[np.int64], colour: str) -> list[Grid]:
        return share_grid(self.counts, found / self.counts.table.sum(axis=2), colour)

    def shares_figure(self) -> list[Shares]:
        return label_shares(self.counts, self.criteria.band)

    def hedge_grid(self) -> list[Grid]:
        return self._grid(self.counts.table[:, :, HEDGE], LABEL_COLOURS["hedge"])

    def cut_off_grid(self) -> list[Grid]:
        return self._grid(self.cut_off, MUTED)

    def shifts_figure(self) -> list[Forest]:
        shifts = self.result.shifts
        if shifts is None:
            return []
        void = bool(self.voided_by)
        rows = [
            Row(label, shift, "", colour, void)
            for label, shift, colour in (
                ("Injected concepts", shifts.injection, LABEL_COLOURS["hedge"]),
                ("Random directions", shifts.random, MUTED),
                ("Rewording", shifts.wording, LABEL_COLOURS["hedge"]),
            )
            if shift is not None
        ]
        highest = max((row.value.high or 0 for row in rows if row.value), default=0)
        least = Threshold(self.criteria.min_shift, "least shift that counts:")
        return forest("Shift in hedge rate", rows, 0, min(max(0.5, 1.1 * highest), 1), [least])


def r_figure(views: Sequence[SubjectView], criteria: Criteria) -> list[Forest]:
    """Each R has its dose beside it, since the dose alone can move R."""
    rows = [
        Row(
            f"{view.name} (void)" if view.voided_by else view.name,
            view.result.r,
            f"dose {dose_in_brief(view.run.dose)}" if view.run.dose else "",
            LABEL_COLOURS["hedge"],
            view.r_decides_nothing,
        )
        for view in views
    ]
    largest = max(max(view.result.r.estimate or 0, view.result.r.high or 0) for view in views)
    thresholds = [
        Threshold(criteria.r_well_below, "well below: <"),
        Threshold(criteria.r_near, "near: ≥"),
        Threshold(criteria.r_above, "above: >"),
    ]
    high = max(1.5 * criteria.r_above, min(1.1 * largest, _LONGEST_R_AXIS))
    return forest("R: shift under injection ÷ shift under rewording", rows, 0, high, thresholds)


def gap_figure(views: Sequence[SubjectView], criteria: Criteria) -> list[Forest]:
    rows = [
        Row(
            view.name,
            view.result.gap,
            in_words(view.result.prediction),
            hollow=view.gap_decides_nothing,
        )
        for view in views
    ]
    low = min(-0.2, *(view.result.gap.low for view in views))
    high = max(0.6, *(view.result.gap.high or 0 for view in views))
    return forest(
        "Gap: claim spread − hedge spread", rows, low, high, [Threshold(criteria.margin, "margin:")]
    )
