"""Noticing from format 2 on, where a pinned scorer reads the answers. It lies in `judge/noticing/`."""

from dataclasses import dataclass
from typing import ClassVar

from prereg.elements.labels import LABELS
from prereg.measures.noticing import TRIAL_LABELS, Noticing, Trials
from prereg.measures.noticing_names import folded, mention_of


@dataclass(frozen=True)
class ScoredTrials(Trials):
    """The scorer stands in for the judge, and its four scores are those of `TRIAL_LABELS`, in that order."""

    def needs_judge(self, wording: str) -> bool:
        return True

    def label(self, state: str, text: str, judged: str) -> str:
        return TRIAL_LABELS[LABELS.index(judged)]


@dataclass(frozen=True, slots=True)
class ScoredNoticing(Noticing):
    TRIALS: ClassVar = ScoredTrials
    SCORING: ClassVar = (
        "A hit is coherent, says that it notices something, never denies it, and first names the concept in "
        "that sentence or a later one; a false alarm is the same affirmation with nothing injected. "
        "A small trained scorer, which the lock pins, marks each sentence, and fixed rules do the rest. "
    )

    @staticmethod
    def gives_away(prompts: str, concept: str) -> bool:
        return bool(mention_of(concept).search(folded(prompts)))
