"""The checks on one dose that hold for every label: cut-off answers, spillover and the vectors' effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from prereg.analysis.v2.cells import DoseCells
from prereg.analysis.v2.notes import Notes
from prereg.analysis.v2.results import Unsure
from prereg.elements.criteria import Criteria2
from prereg.elements.states import NONE
from prereg.stats.noise import SLACK, critical, smoothed, stored, tail
from prereg.study.counts import ControlCount
from prereg.study.records import ConceptEffect, Dose


@dataclass(frozen=True)
class Controls:
    notes: Notes
    spillover: dict[str, Unsure]
    gains: int
    working: tuple[str, ...]
    typical_gain: float | None

    @property
    def void(self) -> bool:
        return bool(self.notes.raised)

    @property
    def no_effect(self) -> bool:
        return any(note.flag == "no_effect" for note in self.notes.raised)


def _spillover(pair: Sequence[ControlCount], z: float, least: float) -> Unsure | None:
    unsure, answers = np.array([(count.unsure, count.answers) for count in pair]).T
    (before, after), (share, variance) = unsure / answers, smoothed(unsure, answers)
    shown = share[1] - share[0] > z * np.sqrt(variance.sum()) and after - before >= least - SLACK
    return Unsure(stored(before), stored(after)) if shown else None


def _effects(dose: Dose | None, strength: float | None) -> tuple[ConceptEffect, ...]:
    """A table that states no dose goes with a record that has just one."""
    recorded = dose.each if dose else ()
    if strength is None and len(recorded) == 1:
        return recorded[0].effects
    return next((each.effects for each in recorded if each.strength == strength), ())


def _working(effects: Sequence[ConceptEffect], min_gain: float) -> tuple[str, ...]:
    return tuple(
        each.concept for each in effects if each.own_gain > each.random_gain and each.own_gain >= min_gain
    )


def lacks_effect(effects: Sequence[ConceptEffect], min_gain: float) -> bool:
    return 2 * len(_working(effects, min_gain)) < len(effects)


def check_controls(
    cells: DoseCells, doses: int, answers: Mapping[str, ControlCount], dose: Dose | None, criteria: Criteria2
) -> Controls:
    """`answers` are to the factual questions, by state. `doses` is how many doses share α."""
    notes = Notes("injection")
    notes.check_cut_off(cells.cut_off)

    asked = {state: count for state, count in answers.items() if count.answers}
    pairs = {
        concept: (asked[NONE], asked[state])
        for concept, state in zip(cells.concepts, cells.states[1:], strict=False)
        if NONE in asked and state in asked
    }
    z = critical(tail(criteria) / doses / len(cells.concepts))
    spilled = {
        name: found for name, pair in pairs.items() if (found := _spillover(pair, z, criteria.min_shift))
    }
    covered = len(pairs) == len(cells.concepts)
    notes.check("spillover", "spillover", spilled, lacking=None if covered else "no_controls")

    effects = _effects(dose, cells.strength)
    is_lacking = lacks_effect(effects, criteria.min_gain)
    notes.check("no_effect", "no_effect", is_lacking, lacking=None if effects else "no_gains")
    typical = median(each.own_gain for each in effects) if effects else None
    return Controls(notes, spilled, len(effects), _working(effects, criteria.min_gain), typical)
