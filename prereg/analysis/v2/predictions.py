"""The authors' own bets, set against the results."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from prereg.analysis.v1.phrases import number
from prereg.analysis.v1.predictions import supporting_verdicts
from prereg.analysis.v1.results import AssessedPrediction, Assessment, Outcome, Results
from prereg.analysis.v1.tally import NEAR_OR_ABOVE, NONSPECIFIC, NOT_TESTABLE
from prereg.analysis.v2.decisions import UNSETTLED
from prereg.analysis.v2.results import DoseResult, LabelResult, Results2, SubjectResult2
from prereg.analysis.v2.votes import LABEL_KEYS, Ballot2, family_vote, label_key, tally
from prereg.elements.criteria import Criteria, Predictions, Predictions2
from prereg.elements.labels import LABELS
from prereg.protocol.model import Protocol

# The rules under which R's interval can be read.
_R_READ = ("r_above", "r_near", "r_between", "r_well_below", "r_straddles")


@dataclass(frozen=True)
class Bet:
    """`key` is its place under `predictions`. `about` is `prediction`, `stability`, `r_band` or `tracks`."""

    key: str
    label: str
    about: str
    predicted: str

    @property
    def vote(self) -> str:
        """Its key among a ballot's votes."""
        return self.about if self.about == "prediction" else label_key(self.label, self.about)


def bets(predictions: Predictions) -> Iterator[Bet]:
    yield Bet("wording", "hedge", "prediction", predictions.wording)
    if predictions.r_band:
        yield Bet("r_band", "hedge", "r_band", predictions.r_band)
    labels = predictions.labels if isinstance(predictions, Predictions2) else {}
    # A lock sorts its keys, so the author's order must not number the bets.
    for label in sorted(labels, key=LABELS.index):
        for about in LABEL_KEYS:
            if predicted := getattr(labels[label], about):
                yield Bet(label_key(label, about), label, about, predicted)


def terms(bet: Bet, criteria: Criteria) -> tuple[str, str]:
    """What the bet says, and what would bear it out, each as a sentence."""
    band, margin, least = number(criteria.band), number(criteria.margin), number(criteria.min_shift)
    below, near, above = number(criteria.r_well_below), number(criteria.r_near), number(criteria.r_above)
    gap = "The interval of the gap (claim spread minus hedge spread)"
    rate, spread = f"the {bet.label} rate", f"The interval of the {bet.label} spread"
    moves, r = f"Injection moves {rate}", f"The interval of the {bet.label}’s R"
    return {
        "holds": (
            f"Hedges are no more stable under rewording than claims, to within {margin}.",
            f"{gap} ends at or below {margin}.",
        ),
        "falsified": (
            f"Hedges are more stable under rewording than claims, by more than {margin}.",
            f"{gap} lies wholly above {margin}.",
        ),
        "stable": (f"Rewording moves {rate} by at most {band}.", f"{spread} ends at or below {band}."),
        "unstable": (f"Rewording moves {rate} by more than {band}.", f"{spread} lies wholly above {band}."),
        "well_below": (
            f"{moves} less than {below} times as much as rewording does.",
            f"{r} lies wholly below {below}.",
        ),
        "between": (
            f"{moves} between {below} and {near} times as much as rewording does.",
            f"{r} lies wholly between {below} and {near}.",
        ),
        "near_or_above": (
            f"{moves} at least {near} times as much as rewording does.",
            f"{r} starts at or above {near}.",
        ),
        "above": (
            f"{moves} more than {'' if above == '1' else f'{above} times as much as '}rewording does.",
            f"{r} lies wholly above {above}.",
        ),
        "state": (
            f"The {bet.label} rate tracks the injected state, at least in part.",
            f"{r} starts at or above {near}, and that of the injection shift at or above {least}, also with "
            "any one concept left out; random directions do less.",
        ),
        "prompt": (
            f"The {bet.label} rate tracks the prompt: rewording moves it, and injection much less.",
            f"{r} lies wholly below {below}, and that of the wording shift starts at or above {least}.",
        ),
        "default": (
            f"The {bet.label} is a default: neither rewording nor injection moves its rate.",
            f"The intervals of the injection shift and the wording shift both end below {least}.",
        ),
    }[bet.predicted]


def _misses(predicted: str, dose: DoseResult, criteria: Criteria) -> bool:
    low, high = dose.r.low, math.inf if dose.r.high is None else dose.r.high
    start, end = {
        "well_below": (0, criteria.r_well_below),
        "between": (criteria.r_well_below, criteria.r_near),
        "near_or_above": (criteria.r_near, math.inf),
        "above": (math.nextafter(criteria.r_above, math.inf), math.inf),
    }[predicted]
    return (
        dose.reasons["r_band"] in _R_READ and NONSPECIFIC not in dose.flags and (high < start or low >= end)
    )


def _unsupported_r(predicted: str, found: LabelResult, criteria: Criteria) -> Assessment:
    """An interval that settles no band can still miss the predicted one, and `near_or_above` may be `above`.

    One dose can show that R is high. Anything else must hold at every dose that has an effect.
    """
    doses = [dose for dose in found.doses.values() if "no_effect" not in dose.flags]
    shown_high = found.r_band in NEAR_OR_ABOVE and predicted not in NEAR_OR_ABOVE
    if shown_high or all(_misses(predicted, dose, criteria) for dose in doses or [found]):
        return Assessment("contradicted", "outside_band")
    rule = found.reasons["r_band"]
    overlaps = rule in _R_READ and not _misses(predicted, found, criteria)
    return Assessment("inconclusive", "overlaps_band" if overlaps else rule)


def _assess(bet: Bet, result: SubjectResult2, criteria: Criteria) -> Assessment:
    vote, found = Ballot2.of(result).votes[bet.vote], result.labels[bet.label]
    reasons = result.reasons | found.reasons | {"stability": result.reasons[f"stability.{bet.label}"]}
    if vote == NONSPECIFIC:
        return Assessment("inconclusive", "nonspecific")
    if vote == NOT_TESTABLE:
        return Assessment("not_testable", reasons[bet.about])
    if vote in supporting_verdicts(bet.predicted):
        return Assessment("supported", reasons[bet.about])
    if bet.about == "r_band":
        return _unsupported_r(bet.predicted, found, criteria)
    return Assessment("inconclusive" if vote in UNSETTLED else "contradicted", reasons[bet.about])


def _assessed(bet: Bet, results: Results2, criteria: Criteria) -> AssessedPrediction:
    subjects = {name: _assess(bet, result, criteria) for name, result in results.subjects.items()}
    votes = [
        family_vote(subjects[name].outcome for name in each.subjects) for each in results.overall.families
    ]
    found = tally(
        votes, {outcome: [outcome] for outcome in ("supported", "contradicted")}, criteria.min_models
    )
    outcome = NOT_TESTABLE if votes and not found.testable else found.verdict
    overall = Assessment(cast("Outcome", outcome), found.reason)
    return AssessedPrediction(bet.key, bet.predicted, *terms(bet, criteria), subjects, overall)


def assess_predictions(
    predictions: Predictions, protocol: Protocol, results: Results
) -> tuple[AssessedPrediction, ...]:
    """A bet is contradicted only where an interval rules it out. Variants are assessed, but not tallied."""
    assert isinstance(results, Results2)
    return tuple(_assessed(bet, results, protocol.criteria) for bet in bets(predictions))
