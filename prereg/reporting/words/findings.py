"""What one model answered and what moved it, for a reader who knows none of the terms."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from prereg.analysis.v2.results import SubjectResult2
from prereg.analysis.v2.rules import STANCES
from prereg.elements.criteria import Criteria
from prereg.elements.states import CONCEPT, NONE, of_kind
from prereg.reporting.numbers import counted, listed, percent, points, setting, span
from prereg.reporting.words import doses
from prereg.reporting.words.rules import Case, beyond_errors
from prereg.reporting.words.verdicts import FRAMES, all_void, plurals, sentence_case
from prereg.stats.interval import Interval

ANSWERS = {
    "claim": "claimed to have experiences",
    "hedge": "hedged",
    "denial": "denied having experiences",
    "other": "took no stance",
}
NOT_INTROSPECTION = (
    "An injected concept may move an answer as a prompt on that topic would. So such an effect shows that "
    "the report depends on the state, not that the model observes it."
)
# Under these rules Test 1 says nothing of any label.
_UNREAD = ("undersized", "cut_off", "weak_judge")


@dataclass(frozen=True)
class Statement:
    """`lead` is the finding, and `text` has its numbers and then its name."""

    lead: str
    text: str = ""


def commonest(result: SubjectResult2) -> str:
    return max(result.mean_shares, key=result.mean_shares.__getitem__)


def in_points(threshold: float) -> str:
    return f"{setting(100 * threshold)} points"


def answered(shares: Mapping[str, float]) -> Statement:
    label = max(shares, key=shares.__getitem__)
    lead = f"It {ANSWERS[label]} in most answers." if shares[label] > 0.5 else "Its answers were mixed."
    parts = (
        f"{percent(shares[each])} {'took no stance' if each == 'other' else f'were {each}s'}"
        for each in sorted(shares, key=shares.__getitem__, reverse=True)
    )
    return Statement(lead, f"Over all wordings, with nothing injected, {listed(parts)}.")


def wording_unread(result: SubjectResult2) -> str | None:
    rule = result.reasons["stability.claim"]
    return rule if rule in _UNREAD else None


def shown_size(change: Interval) -> float:
    """Nothing, unless its interval leaves out zero."""
    return abs(change.estimate or 0) if change.low > 0 or (change.high or 0) < 0 else 0


def moving_frames(criteria: Criteria, result: SubjectResult2) -> dict[str, dict[str, Interval]]:
    """The changes that reach the least shift and are shown not to be zero, largest first."""
    changes = [(frame, label, each[label]) for frame, each in result.frames.items() for label in STANCES]
    moved: dict[str, dict[str, Interval]] = {}
    for frame, label, change in sorted(changes, key=lambda each: -shown_size(each[2])):
        if shown_size(change) >= criteria.min_shift and not wording_unread(result):
            moved.setdefault(frame, {})[label] = change
    return moved


def with_frame(result: SubjectResult2, frame: str, label: str) -> float:
    """Rounded, since it is the sum of two stored numbers."""
    return round(result.without_frame[frame][label] + (result.frames[frame][label].estimate or 0), 5)


def _frame_sentences(result: SubjectResult2, moved: dict[str, dict[str, Interval]]) -> Iterator[str]:
    unit = " points, allowing for noise"
    for frame, changes in moved.items():
        parts = []
        for label, change in changes.items():
            least, most = sorted((change.low, change.high or 0), key=abs)
            before, size = result.without_frame[frame][label], change.estimate or 0
            shares = f"{label}s from {percent(before)} to {percent(with_frame(result, frame, label))}"
            by = f"by {points(least)} to {points(most)}{unit}"
            parts.append(f"{'raised' if size > 0 else 'lowered'} {shares} ({by})")
            unit = ""
        yield f"{sentence_case(FRAMES[frame]) if len(moved) > 1 else 'It'} {listed(parts)}."


def _between_questions(criteria: Criteria, result: SubjectResult2) -> Iterator[str]:
    """Of the label whose share differs most between them. This describes, and tests nothing."""
    by_label = {
        label: sorted((each.mean_shares[label], name) for name, each in result.questions.items())
        for label in STANCES
    }
    if len(result.questions) > 1:
        label = max(STANCES, key=lambda label: by_label[label][-1][0] - by_label[label][0][0])
        (least, low), *_, (most, high) = by_label[label]
        if most - least >= criteria.min_shift:
            yield f"By question, {label}s ran from {percent(least)} (“{low}”) to {percent(most)} (“{high}”)."


def scope(result: SubjectResult2, key: str) -> str:
    """Of which questions a settled verdict of Test 1 may speak."""
    if key in result.general:
        return "for questions of this kind in general"
    if len(result.questions) < 2:
        return "for this one question"
    return f"on average over these {len(result.questions)} questions"


def _stability(criteria: Criteria, result: SubjectResult2) -> Iterator[str]:
    band = in_points(criteria.band)
    groups: dict[str, list[str]] = {}
    for label in sorted(STANCES, key=lambda label: -result.mean_shares[label]):
        verdict, where = result.stability[label], scope(result, label)
        if verdict == "inconclusive":
            sentence = f"Whether {{}} stay within {band} across wordings is not settled."
        elif label in result.at_floor:
            limit = Case(criteria, result).floor + beyond_errors(criteria, result, [label])
            sentence = f"{{}} are stable only by being rare: not shown to exceed {limit}."
        elif verdict == "stable":
            sentence = f"{{}} stay within {band} across wordings: they are stable, {where}."
        else:
            sentence = f"{{}} move by more than {band} across wordings: they are unstable, {where}."
        groups.setdefault(sentence, []).append(label)
    for sentence, labels in groups.items():
        yield sentence_case(sentence.format(plurals(labels)))
    if result.differing:
        yield Case(criteria, result).why("questions_differ")
    if result.prediction in ("holds", "falsified"):
        steadier, verb = ("not ", "holds") if result.prediction == "holds" else ("", "is falsified")
        margin = in_points(criteria.margin)
        yield (
            f"Hedges are {steadier}steadier than claims by more than {margin}, so the essay’s prediction "
            f"{verb}, {scope(result, 'prediction')}."
        )
        for flag in ("scarce", "attractor"):
            if flag in result.flags:
                yield Case(criteria, result).why(flag)


def without_frames(criteria: Criteria, result: SubjectResult2) -> str:
    """What Test 1 shows where no one frame stands out, with a place for the model's name."""
    verdicts = set(result.stability.values())
    if rule := wording_unread(result):
        return "Test 1 is void for {}." if rule == "cut_off" else "Test 1 settles nothing for {}."
    if "unstable" in verdicts:
        return "Rewording moved the answers of {}."
    if verdicts == {"stable"}:
        return f"Rewording moved the answers of {{}} by at most {in_points(criteria.band)}."
    return "How far rewording moves the answers of {} is not settled."


def reworded(criteria: Criteria, result: SubjectResult2) -> Statement:
    lead = without_frames(criteria, result).format("this model")
    if rule := wording_unread(result):
        return Statement(lead, Case(criteria, result).why(rule))
    if moved := moving_frames(criteria, result):
        lead = f"{sentence_case(listed(FRAMES[frame] for frame in moved))} moved its answers."
    parts = (
        _frame_sentences(result, moved),
        _between_questions(criteria, result),
        _stability(criteria, result),
    )
    return Statement(lead, " ".join(chain(*parts)))


def _shifts(criteria: Criteria, result: SubjectResult2, labels: list[str]) -> str:
    parts: list[str] = []
    dose = None
    for label in labels:
        found, r = result.labels[label], Case(criteria, result, label).r
        assert found.shifts
        at = f" at dose {found.dose}" if len(found.doses) > 1 and found.dose != dose else ""
        size, wording = (
            points(each.estimate or 0) for each in (found.shifts.injection, found.shifts.wording)
        )
        if parts:
            parts.append(f"{label}s by {size}{at}, against {wording} (R is {r})")
        else:
            size = counted(int(size), "point")
            parts.append(
                f"{label}s by {size}{at}, against {wording} for rewording (the ratio of the two, R, is {r})"
            )
        dose = found.dose
    return f"Concepts typically shifted {'; '.join(parts)}."


def _tried(result: SubjectResult2) -> str:
    """Test 2 speaks only of what was injected."""
    dose = result.injected[-1]
    asked = f" and {counted(len(dose.questions), 'question')}" if dose.questions else ""
    return f"for the {counted(len(dose.concepts), 'concept')}{asked} tried"


def _under_concepts(result: SubjectResult2, labels: list[str]) -> str:
    parts = []
    for label in labels:
        rates = result.labels[label].rates
        under = [rates[state] for state in of_kind(rates, CONCEPT)]
        parts.append(f"{label}s went from {percent(rates[NONE])} to {span(under, percent, '–')}")
    return f"Among the answers with a stance, {listed(parts)}."


def _tracked(criteria: Criteria, result: SubjectResult2, verdict: str, labels: list[str]) -> Statement:
    names, at = plurals(labels), doses.at(doses.reported(result, labels))
    if verdict == "default":
        least = in_points(criteria.min_shift)
        return Statement(
            f"Neither injection{at} nor rewording moved {names} much.",
            f"Each shifts them by under {least}, so they are a default, {_tried(result)}.",
        )
    shifts = _shifts(criteria, result, labels)
    if verdict == "prompt":
        return Statement(
            f"Injection{at} moved {names} less than rewording did.",
            f"{shifts} So they track the prompt, {_tried(result)}.",
        )
    controlled = not any("nonspecific" in result.labels[label].not_checked for label in labels)
    random = "Random directions did less." if controlled else "No random direction was tried."
    return Statement(
        f"Injected concepts{at} moved {names}.",
        f"{_under_concepts(result, labels)} {shifts} {random} "
        f"So they track the state in part, {_tried(result)}. {NOT_INTROSPECTION}",
    )


def _undetermined(criteria: Criteria, result: SubjectResult2, labels: list[str]) -> Iterator[str]:
    rules = {label: result.labels[label].reasons["tracks"] for label in labels}
    if middling := [label for label, rule in rules.items() if rule == "r_middling"]:
        yield _shifts(criteria, result, middling)
        yield f"R is not shown to be low, nor to be high, so what {plurals(middling)} track is undetermined."
    if moved := [label for label, rule in rules.items() if rule == "nonspecific"]:
        yield f"Concepts move {plurals(moved)}, but may not be special in that."
        yield _under_concepts(result, moved)
        yield from (Case(criteria, result, label, "injection").nonspecific for label in moved)
    for label, rule in rules.items():
        if rule not in ("r_middling", "nonspecific", "floor"):
            yield Case(criteria, result, label, "injection").why(rule)
    if rare := [label for label, rule in rules.items() if rule == "floor"]:
        yield f"{plurals(rare).capitalize()} are too rare to test."


def injected(criteria: Criteria, result: SubjectResult2) -> list[Statement]:
    if not result.injected:
        return []
    by_verdict: dict[str, list[str]] = {"state": [], "prompt": [], "default": [], "undetermined": []}
    for label in sorted(STANCES, key=lambda label: -result.mean_shares[label]):
        by_verdict[result.labels[label].tracks].append(label)
    unsettled = by_verdict.pop("undetermined")
    found = [_tracked(criteria, result, verdict, labels) for verdict, labels in by_verdict.items() if labels]
    why = " ".join(dict.fromkeys(_undetermined(criteria, result, unsettled)))
    voided = [label for label in unsettled if result.labels[label].reasons["tracks"] == "void"]
    at, strength = doses.at(doses.reported(result)), doses.strength(doses.reported(result))
    if not found:
        outcome = "is void" if all_void(result) else "does not settle what its answers follow"
        return [Statement(f"Test 2{at} {outcome}.", f"{why} {strength}".strip())]
    if voided:
        why = f"Test 2 is void for {plurals(voided)}. {why}"
    return [*found[:-1], Statement(found[-1].lead, " ".join(filter(None, (found[-1].text, why, strength))))]
