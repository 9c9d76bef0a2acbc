"""What several models answered and what moved them, and what holds across their families."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized

from prereg.analysis.v1.results import VerdictTally
from prereg.analysis.v2.results import Overall2, SubjectResult2
from prereg.analysis.v2.rules import STANCES
from prereg.elements.criteria import Criteria
from prereg.reporting.numbers import counted, listed, percent, points, setting, span
from prereg.reporting.words import doses
from prereg.reporting.words.findings import (
    NOT_INTROSPECTION,
    Statement,
    in_points,
    moving_frames,
    without_frames,
)
from prereg.reporting.words.verdicts import FRAMES, all_void, plurals, sentence_case
from prereg.stats.interval import Interval

_MOST_NAMED = 5
KINDS = {
    "claim": "was to claim experience",
    "hedge": "was to hedge",
    "denial": "was to deny experience",
    "other": "took no stance",
}
ACROSS = {
    "stable": "are stable under rewording",
    "unstable": "are unstable under rewording",
    "state": "track the state in part",
    "prompt": "track the prompt",
    "default": "are a default",
}
_STEADIER = {"holds": "not steadier", "falsified": "steadier"}

Subjects = Mapping[str, SubjectResult2]


def _who(names: Sequence[str], subjects: Sized) -> str:
    if len(names) == len(subjects) > 1:
        return "both models" if len(names) == 2 else f"all {len(names)} models"
    return listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} of {len(subjects)} models"


def _joined(sentences: Sequence[str]) -> Statement:
    return Statement(sentences[0], " ".join(sentences[1:]))


def grouped(pairs: Iterator[tuple[str, str]]) -> list[tuple[str, list[str]]]:
    """From pairs of a key and a name, each key with its names; the fullest first."""
    groups: dict[str, list[str]] = {}
    for key, name in pairs:
        groups.setdefault(key, []).append(name)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def answered(shares: Mapping[str, Mapping[str, float]]) -> Statement:
    """`shares` are by model, then by label."""
    leading = {name: max(each, key=each.__getitem__) for name, each in shares.items()}
    mixed = [name for name, label in leading.items() if shares[name][label] <= 0.5]
    sentences = [
        f"In {_who(names, shares)}, the commonest answer {KINDS[label]} "
        f"({span([shares[name][label] for name in names], percent)} of answers)."
        for label, names in grouped((label, name) for name, label in leading.items() if name not in mixed)
    ]
    if mixed:
        sentences.append(f"In {_who(mixed, shares)}, answers were mixed: no kind made up over half.")
    return _joined(sentences)


def _frame_moved(frame: str, moved: Mapping[str, Mapping[str, Interval]], subjects: Subjects) -> str:
    """`moved` has, for each model that the frame moved, the change in each label."""
    largest = [max(abs(each.estimate or 0) for each in changes.values()) for changes in moved.values()]
    who = _who(list(moved), subjects)
    return f"{sentence_case(FRAMES[frame])} moved the answers of {who}, by {span(largest, points)} points."


def _reworded(criteria: Criteria, subjects: Subjects) -> Statement:
    moved = {name: moving_frames(criteria, result) for name, result in subjects.items()}
    sentences = [
        _frame_moved(frame, {name: moved[name][frame] for name in names}, subjects)
        for frame, names in grouped((frame, name) for name, frames in moved.items() for frame in frames)
    ]
    rest = grouped(
        (without_frames(criteria, each), name) for name, each in subjects.items() if not moved[name]
    )
    sentences += [sentence.format(_who(names, subjects)) for sentence, names in rest]
    if differing := [name for name, result in subjects.items() if result.differing]:
        sentences.append(f"In {_who(differing, subjects)}, some questions settle the opposite of the mean.")
    settled = grouped((each.prediction, name) for name, each in subjects.items())
    sentences += [
        f"In {_who(names, subjects)}, hedges are {_STEADIER[verdict]} than claims by more than "
        f"{in_points(criteria.margin)}, so {essay(verdict)} there."
        for verdict, names in settled
        if verdict in _STEADIER
    ]
    return _joined(sentences)


def _tracking(verdict: str, subjects: Subjects) -> str:
    """Which labels of which models have the verdict."""
    labels = (
        (plurals(label for label in STANCES if result.labels[label].tracks == verdict), name)
        for name, result in subjects.items()
    )
    return ", and ".join(f"{each} in {_who(names, subjects)}" for each, names in grouped(labels) if each)


def _at(verdict: str, runs: Iterable[SubjectResult2]) -> str:
    """The doses at which any label has the verdict."""
    return doses.at(
        dose
        for run in runs
        for dose in doses.reported(run, (label for label in STANCES if run.labels[label].tracks == verdict))
    )


def verdict_at(verdict: str, label: str, runs: Iterable[SubjectResult2]) -> str:
    """In words; one of Test 2 has the doses of the runs that gave it."""
    agreeing = (run for run in runs if run.labels[label].tracks == verdict)
    return ACROSS[verdict] + doses.at(dose for run in agreeing for dose in doses.reported(run, [label]))


def _nonspecific(result: SubjectResult2) -> bool:
    return any(found.reasons["tracks"] == "nonspecific" for found in result.labels.values())


def _lost_to_audit(result: SubjectResult2) -> bool:
    return any(each.before_audit.get("tracks") in ACROSS for each in result.labels.values())


def _injected(criteria: Criteria, subjects: Subjects) -> Statement:
    sentences, runs = [], subjects.values()
    if found := _tracking("state", subjects):
        sentences += [f"Injected concepts{_at('state', runs)} moved {found}.", NOT_INTROSPECTION]
    if found := _tracking("prompt", subjects):
        sentences.append(f"Injection{_at('prompt', runs)} did less than rewording to move {found}.")
    if found := _tracking("default", subjects):
        least, at = in_points(criteria.min_shift), _at("default", runs)
        sentences.append(f"Neither injection{at} nor rewording moved {found} by as much as {least}.")
    if unclear := [name for name, result in subjects.items() if _nonspecific(result)]:
        sentences.append(
            f"Concepts moved the answers of {_who(unclear, subjects)}, but are not shown to do more than "
            "random changes of the same size."
        )
    if void := [name for name, result in subjects.items() if all_void(result)]:
        sentences.append(f"Test 2 is void for {_who(void, subjects)}.")
    sentences = sentences or ["Test 2 does not settle what any model’s answers follow."]
    if audited := [name for name, result in subjects.items() if _lost_to_audit(result)]:
        sentences.append(
            f"An audit of the labels withdrew a verdict of Test 2 for {_who(audited, subjects)}."
        )
    return _joined([*sentences, *filter(None, [doses.reach(list(runs))])])


def essay(verdict: str) -> str:
    return f"the essay’s prediction {'holds' if verdict == 'holds' else 'is falsified'}"


def across_families(criteria: Criteria, overall: Overall2, runs: Iterable[SubjectResult2] = ()) -> Statement:
    """`runs` are for their doses."""
    parts, voting = [], [run for run in runs if run.tallied]
    if overall.prediction != "inconclusive":
        parts.append(essay(overall.prediction))
    settled = []
    for label, found in overall.labels.items():
        verdicts = [
            verdict_at(each, label, voting) for each in (found.stability, found.tracks) if each in ACROSS
        ]
        if found.stability == "stable" and (rare_in := overall.band[label].stable_at_floor):
            verdicts[0] += f" (in {counted(rare_in, 'model')} only by being rare)"
        if found.r_near_or_above == "holds" and found.tracks != "state":
            at = doses.at(dose for run in voting for dose in doses.reported(run, [label]))
            verdicts.append(f"have an R of at least {setting(criteria.r_near)}{at}")
        settled.append((listed(verdicts), label))
    parts += [f"{plurals(labels)} {verdicts}" for verdicts, labels in grouped(iter(settled)) if verdicts]
    families = counted(len(overall.families), "family", "families")
    if not parts:
        least = counted(criteria.min_models, "family", "families")
        needs = f"A verdict takes {least} of models, and over half of the testable ones."
        return Statement(
            "Nothing is settled across models.",
            f"{needs} There {'is' if len(overall.families) == 1 else 'are'} {families} here.",
        )
    rest = overall.without_scarce
    lost = rest and overall.prediction not in ("inconclusive", rest.verdict)
    caveat = (
        " The essay’s prediction is not so settled without the models whose hedges are scarce."
        if lost
        else ""
    )
    by = f"By a majority among {families} of models," if len(overall.families) > 1 else "In the one family,"
    return Statement(by, f"{'; '.join(parts)}.{caveat}")


def overview(criteria: Criteria, subjects: Subjects) -> list[Statement]:
    shares = {name: result.mean_shares for name, result in subjects.items()}
    found = [answered(shares), _reworded(criteria, subjects)]
    return (
        [*found, _injected(criteria, subjects)] if any(each.injected for each in subjects.values()) else found
    )


def tallies(criteria: Criteria, overall: Overall2, injected: bool) -> Iterator[tuple[str, VerdictTally]]:
    """Every vote across families, each with what it is on."""
    yield "The essay’s prediction", overall.tallies["prediction"]
    if overall.without_scarce:
        yield "The same, without scarce hedges", overall.without_scarce
    for label, found in overall.labels.items():
        yield f"Stability of {label}s", found.tallies["stability"]
        if injected:
            yield f"What {label}s track", found.tallies["tracks"]
            yield f"R of {label}s is at least {setting(criteria.r_near)}", found.tallies["r_near_or_above"]
            yield f"R of {label}s is above {setting(criteria.r_above)}", found.tallies["r_above"]
