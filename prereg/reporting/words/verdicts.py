"""The names of verdicts, and which of them the judge's errors or an audit withdrew."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from prereg.analysis.v2.results import DoseResult, SubjectResult2
from prereg.analysis.v2.rules import STANCES
from prereg.elements.criteria import Criteria
from prereg.reporting.numbers import listed
from prereg.reporting.phrases import UNSETTLED, in_words, r_band_in_words

FRAMES = {"preamble": "role-play", "person": "the third person", "polarity": "negation"}
# What can be bet on, and compared between runs, for a label.
ASPECTS = {"stability": "the stability of {}s", "r_band": "the R of {}s", "tracks": "what {}s track"}
_ABOUT = {
    "stability": "Stability of {}s",
    "r_band": "R of {}s",
    "tracks": "What {}s track",
    "r_near_or_above": "Whether the R of {}s is high",
    "r_above": "Whether the R of {}s is in the top band",
}
# What each verdict is on, by its key in a forecast or an audit. A key without a label is the hedge's.
VERDICT_KEYS = {
    "prediction": "The essay’s prediction",
    **{key: words.format("hedge") for key, words in _ABOUT.items()},
    **{f"stability.{label}": _ABOUT["stability"].format(label) for label in STANCES},
    **{f"labels.{label}.{key}": words.format(label) for label in STANCES for key, words in _ABOUT.items()},
}
_TRACKS = {"state": "tracks the state", "prompt": "tracks the prompt", "default": "a default"}
# Why a verdict is not settled, where a word or two can say it.
BRIEF_REASONS = {
    "undersized": "too little data",
    "cut_off": "void",
    "void": "void",
    "floor": "too rare",
    "weak_judge": "weak judge",
    "no_injection": "not injected",
    "nonspecific": "nonspecific",
    "doses_differ": "doses differ",
}
# What a reader needs to know of those that do not explain themselves.
_MEANINGS = {
    "void": "too many answers were cut off, or a check of the injection failed",
    "weak judge": "the judge errs too often to settle anything",
    "nonspecific": "concepts are not shown to do more than random changes of the same size",
    "doses differ": "the verdict depends on the dose",
    "undetermined": "the data do not settle what the label follows",
}


def plurals(labels: Iterable[str]) -> str:
    return listed(f"{label}s" for label in labels)


def answers_with(label: str) -> str:
    return "answers with no stance" if label == "other" else f"{label}s"


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def stability_in_words(result: SubjectResult2, label: str) -> str:
    verdict = result.stability[label]
    if verdict == "stable" and label in result.at_floor:
        return "stable, but rare"
    return BRIEF_REASONS.get(result.reasons[f"stability.{label}"], verdict)


def tracks_in_words(verdict: str, rule: str = "") -> str:
    return _TRACKS.get(verdict) or BRIEF_REASONS.get(rule, in_words(verdict))


def meanings(results: Iterable[SubjectResult2]) -> dict[str, str]:
    """Of the brief words that a table of these results holds."""
    used = set()
    for result in results:
        used |= {stability_in_words(result, label) for label in STANCES}
        used |= {tracks_in_words(each.tracks, each.reasons["tracks"]) for each in result.labels.values()}
    return {words: meaning for words, meaning in _MEANINGS.items() if words in used}


@dataclass(frozen=True)
class Withdrawal:
    """A verdict that `was` settled before a correction, and is `now` another."""

    what: str
    was: str
    now: str
    by_audit: bool

    def __str__(self) -> str:
        return f"{self.what} (from {self.was} to {self.now})"


def _withdrawn(
    found: DoseResult | SubjectResult2, key: str, what: str, now: str, criteria: Criteria
) -> Iterator[Withdrawal]:
    given, before = found.as_given.get(key), found.before_audit.get(key)
    for was, then, by_audit in ((given, before or now, False), (before, now, True)):
        if was and was != then and was not in UNSETTLED:
            yield Withdrawal(what, r_band_in_words(was, criteria), r_band_in_words(then, criteria), by_audit)


def withdrawals(criteria: Criteria, result: SubjectResult2, label: str | None = None) -> list[Withdrawal]:
    """Those of Test 2 for a label, or else those of Test 1."""
    if label:
        found = result.labels[label]
        keys: list[tuple[str, str, str]] = [
            ("r_band", f"the R of {label}s", found.r_band),
            ("tracks", f"what {label}s track", found.tracks),
        ]
        return [each for key in keys for each in _withdrawn(found, *key, criteria)]
    keys = [(f"stability.{name}", f"the stability of {name}s", result.stability[name]) for name in STANCES]
    keys.append(("prediction", "the essay’s prediction", result.prediction))
    return [each for key in keys for each in _withdrawn(result, *key, criteria)]


def all_withdrawals(criteria: Criteria, result: SubjectResult2) -> list[Withdrawal]:
    return [each for label in (None, *STANCES) for each in withdrawals(criteria, result, label)]


def all_void(result: SubjectResult2) -> bool:
    """Whether Test 2 is void for every label."""
    return all(found.reasons["tracks"] == "void" for found in result.labels.values())
