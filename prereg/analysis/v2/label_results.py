"""Test 2 for every label and dose of one table, as the results that are stored."""

from collections.abc import Mapping, Sequence
from typing import Any

from prereg.analysis.v1.results import VOIDING_FLAGS, Shifts
from prereg.analysis.v2.cells import DoseCells, dose_cells
from prereg.analysis.v2.controls import check_controls
from prereg.analysis.v2.decisions import Decision, changes
from prereg.analysis.v2.injection import GARBLED, NONSPECIFIC, InjectionTest, Shifted, reported_doses
from prereg.analysis.v2.notes import Notes, flag_names
from prereg.analysis.v2.readings import Reading
from prereg.analysis.v2.results import DoseResult, Injected, LabelResult, ReadingName
from prereg.analysis.v2.rules import STANCES
from prereg.elements.criteria import Criteria2
from prereg.elements.states import dose_name, split_dose
from prereg.stats.interval import Interval
from prereg.stats.noise import sole_verdict, stored
from prereg.study.counts import ControlCount, Counts
from prereg.study.records import Dose

Readings = Mapping[ReadingName, Reading]
# Test 2's verdicts with one more reading at each step.
Stages = Sequence[dict[str, Decision]]


def _flag_fields(notes: Notes) -> dict[str, Any]:
    return {
        "flags": flag_names(notes.raised),
        "not_checked": flag_names(notes.undecided),
        "flag_notes": tuple(notes.raised),
        "not_checked_notes": tuple(notes.undecided),
    }


def _not_injected() -> LabelResult:
    notes = Notes("injection")
    for flag in (*VOIDING_FLAGS, "nonspecific"):
        notes.leave(flag, "no_injection")
    return LabelResult(
        r=Interval(None, 0.0, None),
        r_band="not_testable",
        tracks="undetermined",
        shifts=None,
        **_flag_fields(notes),
        reasons={"r_band": "no_injection", "tracks": "no_injection"},
        rates={},
        garbling=0.0,
        indispensable=(),
        as_given={},
        before_audit={},
        dose=None,
        doses={},
    )


class _Dose:
    def __init__(
        self,
        cells: DoseCells,
        doses: int,
        answers: Mapping[str, ControlCount],
        record: Dose | None,
        criteria: Criteria2,
        readings: Readings,
    ) -> None:
        self._cells, self._readings = cells, readings
        self.name = None if cells.strength is None else dose_name(cells.strength)
        self.controls = check_controls(cells, doses, answers, record, criteria)
        test = InjectionTest(
            cells.table[None], len(cells.concepts), criteria, doses=doses, void=self.controls.void
        )
        found = {label: test.stages(readings.values(), place) for place, label in enumerate(STANCES)}
        self._test, self._found = test, {label: stages[-1] for label, stages in found.items()}
        self.stages = {label: list(map(test.decide, stages)) for label, stages in found.items()}

    def injected(self) -> Injected:
        cells, controls = self._cells, self.controls
        return Injected(
            strength=cells.strength,
            questions=cells.questions,
            concepts=cells.concepts,
            random=self._test.random,
            smallest_cell=int(cells.table.sum(axis=-1).min()),
            cut_off=None if cells.cut_off is None else stored(cells.cut_off),
            fewest_stances=stored(max(self._found["hedge"].fewest_stances.item(), 0)),
            spillover=controls.spillover,
            gains=controls.gains,
            working=controls.working,
            typical_gain=None if controls.typical_gain is None else stored(controls.typical_gain),
        )

    def _notes(self, found: Shifted) -> Notes:
        notes, test = self.controls.notes.copy(), self._test
        notes.check("undersized", "undersized", test.undersized)
        notes.check("floor", "floor", found.meets("floor"))
        # One note a flag: the first rule that is met.
        if rule := next((rule for rule in GARBLED if found.meets(rule)), None):
            notes.check("garbled", rule, True)
        if rule := next((rule for rule in NONSPECIFIC if found.meets(rule)), None):
            notes.check("nonspecific", rule, True)
        elif not (test.random and test.measurable):
            notes.leave("nonspecific", "unmeasured" if test.random else "no_random")
        return notes

    def result(self, label: str, stages: Stages) -> DoseResult:
        found, cells, decisions = self._found[label], self._cells, stages[-1]
        as_given, before_audit = changes(stages, "audited" in self._readings)
        notes = self._notes(found)
        notes.check_judge(as_given, len(stages))
        bounds = {key: each.interval() for key, each in found.bounds.items()}
        rates = zip(cells.states, found.rates[0].tolist(), strict=True)
        return DoseResult(
            r=bounds["r"],
            r_band=sole_verdict(decisions["r_band"].verdict),
            tracks=sole_verdict(decisions["tracks"].verdict),
            shifts=Shifts(bounds["injection"], bounds["wording"], bounds.get("random")),
            **_flag_fields(notes),
            reasons={key: sole_verdict(decision.rule) for key, decision in decisions.items()},
            rates={split_dose(state): stored(rate) for state, rate in rates},
            garbling=stored(found.garbling.item()),
            indispensable=tuple(
                name for name, vital in zip(cells.concepts, found.indispensable[0], strict=True) if vital
            ),
            as_given=as_given,
            before_audit=before_audit,
        )


def _label_result(label: str, doses: Sequence[_Dose]) -> LabelResult:
    considered = [dose for dose in doses if not dose.controls.no_effect] or doses
    place, stages = reported_doses([dose.stages[label] for dose in considered])
    reported = considered[place.item()]
    return LabelResult(
        **vars(reported.result(label, stages)),
        dose=reported.name,
        doses={dose.name: dose.result(label, dose.stages[label]) for dose in doses if dose.name},
    )


def analyse_labels(
    counts: Counts,
    criteria: Criteria2,
    answers: Mapping[str, ControlCount],
    record: Dose | None,
    readings: Readings,
) -> tuple[dict[str, LabelResult], tuple[Injected, ...]]:
    """`answers` are to the factual control questions."""
    cells = dose_cells(counts)
    doses = [_Dose(each, len(cells), answers, record, criteria, readings) for each in cells]
    labels = {label: _label_result(label, doses) if doses else _not_injected() for label in STANCES}
    return labels, tuple(dose.injected() for dose in doses)
