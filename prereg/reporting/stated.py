"""A plan's predictions as sentences, before a run or with how they fared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from prereg.analysis.v1.results import AssessedPrediction, Results
from prereg.analysis.v2.predictions import bets
from prereg.analysis.versions import analysis_of
from prereg.protocol.plan import Plan
from prereg.reporting.editions import EDITIONS


@dataclass(frozen=True)
class StatedPrediction:
    """`key` is its place in the protocol, and `criterion` says what would bear it out.

    `outcome` is the tally across models, and `subjects` has each one's own. Both need results.
    """

    key: str
    predicted: str
    statement: str
    criterion: str
    outcome: str | None = None
    subjects: dict[str, str] = field(default_factory=dict)


def _outcome(predicted: str, verdict: str) -> str:
    if verdict not in ("holds", "falsified"):
        return verdict
    return "supported" if verdict == predicted else "contradicted"


def _of_measures(plan: Plan, results: Results | None) -> Iterator[StatedPrediction]:
    for name, measure in plan.protocol.measures.items():
        for hypothesis in measure.hypotheses():
            if (predicted := measure.predictions.get(key := hypothesis.key)) is None:
                continue
            holds = predicted == "holds"
            stated = StatedPrediction(
                f"{name}.{key}",
                predicted,
                hypothesis.statement if holds else f"This is false: {hypothesis.statement}",
                f"{'The whole' if holds else 'No part of the'} interval of {hypothesis.quantity} is "
                f"{hypothesis.criterion}.",
            )
            if results and (found := results.measures.get(name)):
                each = {who: _outcome(predicted, one.verdict) for who, one in found.findings(key).items()}
                tally = found.overall[key]
                outcome = _outcome(predicted, tally.verdict) if tally.testable else "not_testable"
                stated = replace(stated, outcome=outcome, subjects=each)
            yield stated


def stated_predictions(
    plan: Plan, results: Results | None = None, assessed: Sequence[AssessedPrediction] = ()
) -> tuple[StatedPrediction, ...]:
    criteria, edition, found = plan.protocol.criteria, EDITIONS[plan.protocol.format], []
    outcomes = {each.key: each for each in assessed}
    for bet in bets(plan.protocol.predictions):
        statement, criterion = analysis_of(plan).terms(bet, criteria)
        stated = StatedPrediction(bet.key, bet.predicted, edition.bet(statement, criteria), criterion)
        if fared := outcomes.get(bet.key):
            each = {name: str(one.outcome) for name, one in fared.subjects.items()}
            stated = replace(stated, outcome=fared.overall.outcome, subjects=each)
        found.append(stated)
    return (*found, *_of_measures(plan, results))
