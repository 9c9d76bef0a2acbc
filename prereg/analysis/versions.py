"""Every analysis that a lock may pin. A released one never changes; a new rule is a new entry."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from prereg.analysis.audit_results import Audit, AuditSummary
from prereg.analysis.measure_results import TallyHypothesis, analyse_measures, tally_by_subject
from prereg.analysis.outlooks import Forecast
from prereg.analysis.v1 import audit, forecast, predictions, repeated_runs, study, tally
from prereg.analysis.v1.results import AssessedPrediction, Overall, Results, SubjectResult
from prereg.analysis.v2 import audit as audit2
from prereg.analysis.v2 import forecast as forecast2
from prereg.analysis.v2 import predictions as predictions2
from prereg.analysis.v2 import study as study2
from prereg.analysis.v2 import votes
from prereg.elements.confusion import Confusion
from prereg.elements.criteria import Criteria, Predictions
from prereg.protocol.model import Protocol, Subject
from prereg.protocol.plan import Plan, pinned_version
from prereg.study.audit_codes import AuditCodes
from prereg.study.counts import Counts, Observed


@dataclass(frozen=True)
class Rules:
    """What turns counts into verdicts. `confusion` is the judge's, and `audit` has a run's coded sample."""

    criteria: Criteria
    subjects: Sequence[Subject] = ()
    confusion: Confusion | None = None
    audit: AuditCodes | None = None


@dataclass(frozen=True)
class Voting:
    """How runs make one ballot for a model, and how models' ballots are tallied."""

    ballot: Callable[[SubjectResult], tally.Ballot]
    joint_ballot: Callable[[Sequence[tally.Ballot]], tally.Ballot]
    joint_vote: Callable[[Collection[str]], str]
    tally_subjects: Callable[[Mapping[str, tally.Ballot], int], Overall]
    tally_hypothesis: TallyHypothesis


@dataclass(frozen=True)
class AnalysisVersion:
    analyse: Callable[[Observed, Rules], Results]
    assess_predictions: Callable[[Predictions, Protocol, Results], tuple[AssessedPrediction, ...]]
    summarise_audit: Callable[[AuditCodes, Observed, Protocol, Confusion | None], AuditSummary]
    forecast: Callable[[Protocol, Mapping[str, Counts] | None, Confusion | None], Forecast]
    voting: Voting
    terms: Callable[[predictions2.Bet, Criteria], tuple[str, str]]
    audit_withdraws: bool = False


_ONE = AnalysisVersion(
    analyse=lambda seen, rules: study.analyse(
        seen.counts, rules.criteria, subjects=rules.subjects, controls=seen.controls, doses=seen.doses
    ),
    assess_predictions=predictions.assess_predictions,
    summarise_audit=lambda codes, seen, protocol, _: audit.summarise_audit(
        codes, seen.counts, protocol, controls=seen.controls, doses=seen.doses
    ),
    forecast=lambda protocol, pilot, _: forecast.forecast(protocol, pilot),
    voting=Voting(
        tally.Ballot.of,
        repeated_runs.joint_ballot,
        repeated_runs.joint_vote,
        tally.tally_subjects,
        tally_by_subject,
    ),
    terms=lambda bet, criteria: predictions.terms(bet.predicted, criteria),
)

_TWO = AnalysisVersion(
    analyse=lambda seen, rules: study2.analyse(
        seen.counts,
        rules.criteria,
        subjects=rules.subjects,
        controls=seen.controls,
        doses=seen.doses,
        confusion=rules.confusion,
        audit=rules.audit,
    ),
    assess_predictions=predictions2.assess_predictions,
    summarise_audit=lambda codes, seen, protocol, confusion: audit2.summarise_audit(
        codes, seen.counts, protocol, controls=seen.controls, doses=seen.doses, confusion=confusion
    ),
    forecast=lambda protocol, pilot, errors: forecast2.forecast(protocol.in_effect, pilot, errors),
    voting=Voting(
        votes.Ballot2.of, votes.joint_ballot, votes.joint_vote, votes.tally_subjects, votes.tally_hypothesis
    ),
    terms=predictions2.terms,
    audit_withdraws=True,
)

ANALYSES = {1: _ONE, 2: _TWO}


def analysis_of(plan: Plan) -> AnalysisVersion:
    return pinned_version(plan, "analysis", ANALYSES)


def run_results(plan: Plan, observed: Observed, codes: AuditCodes | None = None) -> Results:
    """results.json."""
    analysis, protocol = analysis_of(plan), plan.protocol
    results = analysis.analyse(
        observed, Rules(protocol.criteria, protocol.subjects, plan.pins.judge.confusion, codes)
    )
    measures = analyse_measures(
        protocol, observed.measured, results.subjects, analysis.voting.tally_hypothesis
    )
    return replace(results, measures=measures)


def run_audit(plan: Plan, observed: Observed, codes: AuditCodes) -> Audit:
    summarise = analysis_of(plan).summarise_audit
    return Audit(codes, summarise(codes, observed, plan.protocol, plan.pins.judge.confusion))


def results_under(rules: Plan, plan: Plan, observed: Observed, codes: AuditCodes | None = None) -> Results:
    """The verdicts on `plan`'s answers by another plan's criteria, and by its choice of who is tallied."""
    earlier = {subject.name: subject for subject in rules.protocol.subjects}

    def as_before(subject: Subject) -> Subject:
        before = earlier.get(subject.name, subject)
        if before.tallied != subject.tallied:
            subject = replace(subject, variant_of=None, reference=subject.tallied)
        return replace(subject, family=before.family)

    measures = {
        name: measure.with_rules_of(rules.protocol.measures.get(name, measure))
        for name, measure in plan.protocol.measures.items()
    }
    subjects = tuple(map(as_before, plan.protocol.subjects))
    protocol = replace(plan.protocol, criteria=rules.protocol.criteria, subjects=subjects, measures=measures)
    counts = {each.name: replace(observed.counts[each.name], family=each.family) for each in subjects}
    return run_results(replace(plan, protocol=protocol), replace(observed, counts=counts), codes)
