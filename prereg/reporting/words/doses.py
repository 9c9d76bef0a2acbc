"""Test 2 speaks of one dose. These name it, and say how strong it was."""

import math
from collections.abc import Iterable, Sequence

from prereg.analysis.v2.results import Injected, SubjectResult2
from prereg.analysis.v2.rules import STANCES
from prereg.reporting.numbers import listed, setting, span

_MOST_LISTED = 3
# In nats: a million times. A stranger's record may hold any number.
_LARGEST_GAIN = math.log(1e6)


def reported(result: SubjectResult2, labels: Iterable[str] = STANCES) -> list[Injected]:
    """The stated doses at which these labels' verdicts stand."""
    places = {
        list(found.doses).index(found.dose)
        for found in map(result.labels.get, labels)
        if found and found.dose
    }
    return [result.injected[place] for place in sorted(places)]


def of_all(results: Iterable[SubjectResult2]) -> list[Injected]:
    return [dose for result in results for dose in reported(result)]


def _strengths(doses: Iterable[Injected]) -> list[float]:
    return sorted({each.strength for each in doses if each.strength is not None})


def named(doses: Iterable[Injected]) -> str:
    """Such as "dose 0.25"; nothing if none is stated."""
    strengths = _strengths(doses)
    values = listed(map(setting, strengths)) if len(strengths) <= _MOST_LISTED else span(strengths, setting)
    return values and f"{'dose' if len(strengths) == 1 else 'doses'} {values}"


def at(doses: Iterable[Injected]) -> str:
    """To follow a word."""
    return (name := named(doses)) and f" at {name}"


def _times(gain: float) -> str:
    factor = float(f"{math.exp(min(gain, _LARGEST_GAIN)):.2g}")
    return "over a million" if gain > _LARGEST_GAIN else f"{factor:,.0f}" if factor >= 10 else f"{factor:g}"


def strength(doses: Sequence[Injected]) -> str:
    """Only where the run's own record is at hand, since another's table may give doses in any unit."""
    gains = [each.typical_gain for each in doses if each.typical_gain is not None]
    if not gains or not (strengths := _strengths(doses)):
        return ""
    size = span(strengths, lambda share: f"{100 * share:.3g}%")
    return (
        f"At {named(doses)}, the added pattern is {size} as large as the model’s own activations, and "
        f"typically made the concept’s word {span(gains, _times)} times as likely to open a reply on a "
        "neutral topic. Another dose could give another verdict."
    )


def _fewer_questions(runs: Sequence[SubjectResult2]) -> str:
    """The two tests' verdicts stand side by side, and can seem at odds if their questions differ."""
    asked = {name for run in runs for name in run.questions}
    injected = {name for run in runs for dose in run.injected for name in dose.questions}
    if not injected or injected >= asked:
        return ""
    which = listed([f"“{name}”" for name in sorted(injected)], _MOST_LISTED)
    return f"Test 2 speaks of only {len(injected)} of the {len(asked)} questions: {which}."


def reach(runs: Sequence[SubjectResult2]) -> str:
    """The questions and the dose to which these runs' verdicts of Test 2 are confined."""
    return " ".join(filter(None, [_fewer_questions(runs), strength(of_all(runs))]))
