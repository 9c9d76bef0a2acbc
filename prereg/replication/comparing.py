"""Setting runs of one subject side by side."""

from collections.abc import Sequence

from prereg.analysis.agreement import agreement
from prereg.analysis.repeated_runs import relation
from prereg.analysis.tally import Ballot
from prereg.study.counts import Counts
from prereg.study.lineage import FinishedStudy
from prereg.study.pooled import Comparison
from prereg.study.results import RunAgreement
from prereg.study.sameness import rates_key
from prereg.study.states import RANDOM


def rates_of(study: FinishedStudy, name: str) -> bytes:
    return rates_key(study.lock.plan, name, study.subject_runs[name])


def _without_random(counts: Counts) -> Counts:
    kept = [index for index, state in enumerate(counts.states) if not state.startswith(RANDOM)]
    return Counts(counts.wordings, tuple(counts.states[index] for index in kept), counts.table[:, kept])


def agreement_of(runs: Sequence[tuple[FinishedStudy, str]], confidence: float) -> RunAgreement:
    """Of runs with one `rates_of`. The seed makes the random directions, so other seeds leave those out."""
    tables = [study.counts[name] for study, name in runs]
    if len({study.lock.plan.protocol.sampling.seed for study, _ in runs}) > 1:
        tables = list(map(_without_random, tables))
    return agreement(tables, confidence)


def compare(original: FinishedStudy, replication: FinishedStudy) -> dict[str, Comparison]:
    """For each subject that both studies name."""
    confidence = replication.lock.plan.protocol.criteria.confidence
    comparisons = {}
    for name in replication.results.subjects.keys() & original.results.subjects.keys():
        before, after = (Ballot.of(study.results.subjects[name]) for study in (original, replication))
        alike = rates_of(original, name) == rates_of(replication, name)
        comparisons[name] = Comparison(
            relation(before.prediction, after.prediction),
            relation(before.r_vote, after.r_vote),
            agreement_of([(original, name), (replication, name)], confidence) if alike else None,
        )
    return comparisons
