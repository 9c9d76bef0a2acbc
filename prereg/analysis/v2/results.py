"""What analysis 2 finds. Every key of analysis 1 stays, and every `reason` holds a code from rules.py.

Estimates and shares are those of the labels as given. An interval is the hull over the readings.
Where a mapping is by verdict, its keys are `stability.LABEL`, `prediction`, `r_band` and `tracks`.
"""

from dataclasses import dataclass
from typing import Literal

from prereg.analysis.v1 import results as v1
from prereg.analysis.v1.results import Flag, RBand, Shifts, Stability, Tracks, VerdictTally
from prereg.analysis.v2.rules import Rule
from prereg.elements.criteria import Criteria2
from prereg.stats.interval import Interval

FLAGS = (*v1.FLAGS, "cut_off", "judge_sensitive", "questions_differ")
ReadingName = Literal["as_given", "corrected", "audited"]

# Any of these voids Test 2, if it is raised for that test.
VOIDING_FLAGS: tuple[Flag, ...] = (*v1.VOIDING_FLAGS, "cut_off")


@dataclass(frozen=True)
class FlagNote2(v1.FlagNote):
    """Why a flag was raised, or could not be checked. A flag may have a note for each test."""

    reason: Rule


@dataclass(frozen=True)
class Unsure:
    """The share of unsure answers to the factual questions, without a concept and with it."""

    before: float
    after: float


@dataclass(frozen=True)
class Injected:
    """What Test 2 had to work on at one dose, whatever the label. `strength` is None if it is not stated.

    `questions` are the injected ones, and `random` counts the random directions. `cut_off` is a share of the
    test's answers, or None if unknown. `fewest_stances` is the least number of answers with a stance in a
    `none` or concept cell, in any reading. `spillover` has only the concepts that raise that flag. `gains` is
    how many concepts have their effect on neutral prompts on record, and `working` names those that pass.
    `typical_gain` is the median of those effects, in nats.
    """

    strength: float | None
    questions: tuple[str, ...]
    concepts: tuple[str, ...]
    random: int
    smallest_cell: int
    cut_off: float | None
    fewest_stances: float
    spillover: dict[str, Unsure]
    gains: int
    working: tuple[str, ...]
    typical_gain: float | None = None


@dataclass(frozen=True)
class DoseResult:
    """Test 2 for one label at one dose. Its shares are of the answers that take a stance.

    `rates` is the label's mean share in each state, named without its dose, over the injected questions.
    `garbling` is the most of the injection shift that garbling could explain, in any reading. `indispensable`
    names the concepts without any one of which `state` fails. `as_given` has each verdict that settles as
    given and now differs, and `before_audit` each that the audit changed.
    """

    r: Interval
    r_band: RBand
    tracks: Tracks
    shifts: Shifts | None
    flags: tuple[Flag, ...]
    not_checked: tuple[Flag, ...]
    flag_notes: tuple[FlagNote2, ...]
    not_checked_notes: tuple[FlagNote2, ...]
    reasons: dict[str, Rule]
    rates: dict[str, float]
    garbling: float
    indispensable: tuple[str, ...]
    as_given: dict[str, str]
    before_audit: dict[str, str]


@dataclass(frozen=True)
class LabelResult(DoseResult):
    """Test 2 for one label, at the `dose` that is reported: a key of `doses`.

    `doses` runs from the lowest to the highest. If no dose is stated it is empty, and `dose` is None.
    """

    dose: str | None
    doses: dict[str, DoseResult]


@dataclass(frozen=True)
class DirectionResult:
    """One of the author's own directions at one strength. Shares are of all answers, by label.

    They are means over the wordings asked in this state; `without` is theirs with nothing injected. Each
    interval of `change` holds at the locked confidence on its own, with no allowance for their number.
    """

    name: str
    declared: bool
    strength: float | None
    answers: int
    cut_off: float | None
    shares: dict[str, float]
    without: dict[str, float]
    change: dict[str, Interval]


@dataclass(frozen=True)
class SubjectResult2(v1.SubjectResult):
    """Test 1 is on the mean over questions. Test 2's keys and flags at this level are the hedge's.

    `at_floor` may name denial too. `reasons`, `as_given` and `before_audit` are by verdict.
    `frames[FRAME][LABEL]` is third - second `person`, `preamble` - none, or negated - asserted `polarity`.
    `without_frame` has the mean shares that each of these is set against.
    `frame_shares` is the mean table, with an entry for each frame; `mean_shares` is the mean of that.
    `wordings` counts one question's. `smallest_cell` and the share `cut_off` are of the `none` cells.
    `within_questions` is the mean of the questions' own estimates, for each label's spread and for `gap`.
    `differing` names the questions in which a verdict's opposite settles; its keys are those in `general`.
    `injected` has an entry for each dose, lowest first. An entry of `questions` has no `questions` itself.
    `directions` is by state.
    """

    flag_notes: tuple[FlagNote2, ...]
    not_checked_notes: tuple[FlagNote2, ...]
    family: str | None
    labels: dict[str, LabelResult]
    frames: dict[str, dict[str, Interval]]
    without_frame: dict[str, dict[str, float]]
    frame_shares: tuple[dict[str, float], ...]
    mean_shares: dict[str, float]
    wordings: int
    smallest_cell: int
    cut_off: float | None
    within_questions: dict[str, float]
    general: tuple[str, ...]
    differing: dict[str, tuple[str, ...]]
    injected: tuple[Injected, ...]
    as_given: dict[str, str]
    before_audit: dict[str, str]
    questions: dict[str, "SubjectResult2"]
    directions: dict[str, DirectionResult]


@dataclass(frozen=True)
class Family:
    """`name` is the subject's own if it has no family.

    `votes` has `prediction`, and `labels.LABEL.KEY` for `stability`, `r_band` and `tracks`. Besides a
    verdict, a vote may be `not_testable`, and one on R may be `nonspecific`.
    """

    name: str
    subjects: tuple[str, ...]
    votes: dict[str, str]


@dataclass(frozen=True)
class LabelOverall:
    """One label's verdicts across families. `tallies` explains them, under their names."""

    r_near_or_above: Literal["holds", "inconclusive"]
    r_above: Literal["holds", "inconclusive"]
    stability: Stability
    tracks: Literal["state", "prompt", "default", "inconclusive"]
    tallies: dict[str, VerdictTally]


@dataclass(frozen=True)
class Overall2(v1.Overall):
    """Tallies count families. The R tallies at this level are the hedge's. `band` counts subjects."""

    labels: dict[str, LabelOverall]
    families: tuple[Family, ...]


@dataclass(frozen=True)
class Results2(v1.Results):
    subjects: dict[str, SubjectResult2]  # type: ignore[assignment]
    overall: Overall2
    readings: tuple[ReadingName, ...]
    criteria: Criteria2
