"""The sentences behind a model's flags, a prediction's outcome, a vote and a calibration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from prereg.analysis.v1.results import AssessedPrediction, VerdictTally
from prereg.analysis.v2.results import VOIDING_FLAGS, Results2, SubjectResult2
from prereg.analysis.v2.rules import STANCES
from prereg.calibration.known import CalibrationFinding
from prereg.elements.criteria import Criteria
from prereg.reporting.phrases import r_band_in_words
from prereg.reporting.words import doses
from prereg.reporting.words.rules import Case


@dataclass(frozen=True)
class Remark:
    """A flag in words. `test` is 1 or 2."""

    flag: str
    test: int
    text: str


def _remarks(criteria: Criteria, result: SubjectResult2, notes: str) -> Iterator[Remark]:
    first = Case(criteria, result)
    for note in getattr(result, notes):
        if note.test == "wording":
            yield Remark(note.flag, 1, first.why(note.reason))
    for label in STANCES if result.injected else ():
        case = replace(first, label=label, test="injection")
        for note in getattr(case.found, notes):
            yield Remark(note.flag, 2, case.why(note.reason))


def remarks(criteria: Criteria, result: SubjectResult2, *, raised: bool = True) -> list[Remark]:
    """One for each flag and test: those that were raised, or else those that could not be checked."""
    texts: dict[tuple[str, int], dict[str, None]] = {}
    for each in _remarks(criteria, result, "flag_notes" if raised else "not_checked_notes"):
        texts.setdefault((each.flag, each.test), {})[each.text] = None
    return [Remark(flag, test, " ".join(sentences)) for (flag, test), sentences in texts.items()]


def votes_in_words(tally: VerdictTally, criteria: Criteria) -> str:
    votes = (f"{r_band_in_words(vote, criteria)} ({count})" for vote, count in tally.counts.items() if count)
    return ", ".join(votes) or "none"


def _label_of(bet: AssessedPrediction) -> str:
    return bet.key.split(".")[1] if bet.key.startswith("labels.") else "hedge"


def _is_on_injection(bet: AssessedPrediction) -> bool:
    return bet.key.endswith(("r_band", "tracks"))


def bet_case(bet: AssessedPrediction, criteria: Criteria, result: SubjectResult2) -> Case:
    return Case(criteria, result, _label_of(bet), "injection" if _is_on_injection(bet) else "wording")


def bet_dose(bet: AssessedPrediction, result: SubjectResult2) -> str:
    """The dose at which a bet on Test 2 is decided, to follow a word."""
    return doses.at(doses.reported(result, [_label_of(bet)])) if _is_on_injection(bet) else ""


def rests_on_rarity(bet: AssessedPrediction, result: SubjectResult2) -> bool:
    """Whether the bet is decided by the stability of a label that is hardly used."""
    rare = (label for label in result.at_floor if result.stability[label] == "stable")
    return bet.key in {f"labels.{label}.stability" for label in rare}


def why_tracks(criteria: Criteria, result: SubjectResult2) -> list[str]:
    """The reasons for what the labels track, each once."""
    cases = (Case(criteria, result, label, "injection") for label in STANCES)
    return list(dict.fromkeys(case.why(case.found.reasons["tracks"]) for case in cases))


def grounds(finding: CalibrationFinding, results: Results2) -> str:
    result = results.subjects[finding.subject]
    case = Case(results.criteria, result, test="wording" if finding.key == "prediction" else "injection")
    if finding.key != "voiding_flags":
        return case.why(result.reasons[finding.key])
    notes = (*case.found.flag_notes, *case.found.not_checked_notes)
    failed = " ".join(case.why(note.reason) for note in notes if note.flag in VOIDING_FLAGS)
    return failed or "Every control was checked and passed."
