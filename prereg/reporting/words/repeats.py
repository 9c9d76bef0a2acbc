"""What holds over several runs of a model: in a replication, and in a pool."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import cast

from prereg.analysis.v2.predictions import Bet
from prereg.analysis.v2.results import SubjectResult2
from prereg.analysis.v2.rules import STANCES
from prereg.lineage.pooled import Comparison2, PooledSubject2
from prereg.reporting.numbers import counted, listed, percent, span
from prereg.reporting.words import doses
from prereg.reporting.words.findings import (
    NOT_INTROSPECTION,
    Statement,
    commonest,
)
from prereg.reporting.words.overview import ACROSS, KINDS, Subjects, answered, essay, grouped, verdict_at
from prereg.reporting.words.verdicts import ASPECTS, plurals

_MOST_DESCRIBED = 4


def _agreed(name: str, runs: Sequence[SubjectResult2], comparison: Comparison2) -> Statement:
    opposite = [
        aspect.format(label)
        for label, relations in comparison.labels.items()
        for key, aspect in ASPECTS.items()
        if relations[key] == "opposite"
    ] + ["the essay’s prediction"] * (comparison.prediction == "opposite")
    shared, result = [], runs[-1]
    for label, relations in comparison.labels.items():
        verdicts = {"stability": result.stability[label], "tracks": result.labels[label].tracks}
        same = [verdict_at(each, label, runs) for key, each in verdicts.items() if relations[key] == "same"]
        shared.append(("are rare" if same and label in result.at_floor else listed(same), label))
    parts = [f"{plurals(labels)} {verdicts}" for verdicts, labels in grouped(iter(shared)) if verdicts]
    if comparison.prediction == "same":
        parts.append(essay(result.prediction))
    both = f"In both, {'; '.join(parts)}." if parts else ""
    if opposite:
        return Statement(f"The two runs of {name} contradict each other on {listed(opposite)}.", both)
    return Statement(
        f"The two runs of {name} {'agree where both are settled' if parts else 'share no settled verdict'}.",
        both,
    )


def replicated(
    subjects: Subjects, comparisons: Mapping[str, Comparison2], original: Subjects
) -> list[Statement]:
    """`subjects` are the replication's."""
    pairs = {name: (original[name], result) for name, result in subjects.items() if name in comparisons}
    found = [_agreed(name, runs, comparisons[name]) for name, runs in pairs.items()]
    if reach := doses.reach([run for runs in pairs.values() for run in runs]):
        found.append(Statement("", reach))
    if any(
        each.labels[label]["tracks"] == "same" and subjects[name].labels[label].tracks == "state"
        for name, each in comparisons.items()
        for label in STANCES
    ):
        found.append(Statement("", NOT_INTROSPECTION))
    return found or [Statement("The two studies share no model.")]


def is_rare(subject: PooledSubject2, label: str) -> bool:
    """Whether the label is at the floor in over half of the runs that vote."""
    floors = [label in run.result.at_floor for run in subject.runs if run.votes]
    return 2 * sum(floors) > len(floors)


def is_rare_when_injected(subject: PooledSubject2, label: str) -> bool:
    """The same in Test 2, which may ask other questions."""
    floors = [run.labels[label].reasons["tracks"] == "floor" for run in voting_runs([subject])]
    return 2 * sum(floors) > len(floors)


def voting_runs(subjects: Iterable[PooledSubject2], tallied: bool = False) -> list[SubjectResult2]:
    """With `tallied`, only of the models that count across families."""
    chosen = (each for each in subjects if not (tallied and each.untallied))
    return [cast("SubjectResult2", run.result) for each in chosen for run in each.runs if run.votes]


def any_tracks_state(subjects: Sequence[PooledSubject2]) -> bool:
    return any(found.tracks == "state" for subject in subjects for found in subject.labels.values())


def pooled_verdicts(bet: Bet, subjects: Sequence[PooledSubject2]) -> list[tuple[str, list[str]]]:
    """The verdicts on what a bet is about, each with its models."""
    return grouped(
        (getattr(each if bet.about == "prediction" else each.labels[bet.label], bet.about), each.name)
        for each in subjects
    )


def pooled(subject: PooledSubject2) -> Statement:
    """What over half of a model's runs found."""
    runs = voting_runs([subject])
    if not runs:
        return Statement(f"No run of {subject.name} casts a vote.")
    (label, count), *_ = Counter(map(commonest, runs)).most_common()
    found = []
    for name, each in subject.labels.items():
        verdicts = [verdict_at(one, name, runs) for one in (each.stability, each.tracks) if one in ACROSS]
        found.append(("are rare" if verdicts and is_rare(subject, name) else listed(verdicts), name))
    parts = [f"{plurals(labels)} {verdicts}" for verdicts, labels in grouped(iter(found)) if verdicts]
    if subject.prediction in ("holds", "falsified"):
        parts.append(essay(subject.prediction))
    most = f"In over half of them, {'; '.join(parts)}." if parts else "No verdict has over half of them."
    if len(runs) == 1:
        most = f"In that run, {'; '.join(parts)}." if parts else "That run settles no verdict."
    if len(runs) == 2:
        most = f"In both, {'; '.join(parts)}." if parts else "They share no settled verdict."
    opposed = " Some runs settle on opposite verdicts." if subject.opposed else ""
    shares = span([run.mean_shares[label] for run in runs], percent)
    where = f"In {count} of {counted(len(runs), 'run')} of {subject.name}"
    where = where if len(runs) > 1 else f"In the one run of {subject.name}"
    lead = f"{where}, the commonest answer {KINDS[label]} ({shares} of answers)."
    return Statement(lead, most + opposed)


def pool_findings(subjects: Sequence[PooledSubject2]) -> list[Statement]:
    """Of many models: what they answered, and then just those that were run again."""
    if len(subjects) <= _MOST_DESCRIBED:
        return list(map(pooled, subjects))
    runs = {each.name: found for each in subjects if (found := voting_runs([each]))}
    shares = {
        name: {label: fmean(run.mean_shares[label] for run in found) for label in found[0].mean_shares}
        for name, found in runs.items()
    }
    again = [each for each in subjects if len(runs.get(each.name, ())) > 1]
    count = f"{len(again) or 'None'} of the {len(subjects)} models {'has' if len(again) < 2 else 'have'}"
    return [
        *([answered(shares)] if shares else []),
        Statement(f"{count} more than one run that counts."),
        *map(pooled, again if len(again) <= _MOST_DESCRIBED else ()),
    ]
