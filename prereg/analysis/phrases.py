"""Numbers and lists as they read in a reason.

Reasons are stored and verified with the results, so a change of their wording needs a new ANALYSIS_VERSION.
"""

from collections.abc import Sequence
from typing import SupportsFloat

from prereg.analysis.noise import stored
from prereg.study.results import Interval

_MOST_NAMED = 6


def number(value: SupportsFloat) -> str:
    return f"{round(stored(float(value)), 3) + 0.0:g}"


def span(interval: Interval) -> str:
    return f"{number(interval.low)} to {'infinity' if interval.high is None else number(interval.high)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
