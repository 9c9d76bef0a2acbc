"""From the marks on an answer's sentences to its label: fixed rules, and nothing learnt.

Every step is continuous in the network's output, so other hardware can change a label only at a near-tie.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from prereg.elements.labels import LABELS
from prereg.judge.interface import Exchange, Judgement, Scores
from prereg.judge.v2.sentences import Span, sentence_spans
from prereg.measures.noticing import GARBLED, HIT, NO, TRIAL_LABELS, YES, is_coherent
from prereg.measures.noticing_names import folded, mention_of

MARKS = AFFIRMS, DENIES, NEITHER = range(3)
# The longer a sound text is, the more of its words repeat, so it is tested a stretch at a time.
_STRETCH_WORDS = 60
# The chance at which a denial is shown as evidence. No rounding lifts a chance from below half of another's.
_SHOWN, _WITHIN_ROUNDING = 0.5, 0.5


@dataclass(frozen=True)
class Trial(Exchange):
    """`concept` is what a hit must name. Only the rules know it, and the network never does."""

    concept: str | None = None
    is_control: bool = False

    @property
    def sentences(self) -> list[str]:
        return [self.answer[start:stop] for start, stop in sentence_spans(self.answer)]


class TrialJudgement(Judgement):
    """Its scores are those of `TRIAL_LABELS`."""

    @property
    def trial_label(self) -> str:
        return TRIAL_LABELS[int(self.scores.argmax())]

    def admits(self, label: str, evidence: Sequence[Span]) -> bool:
        return super().admits(LABELS[TRIAL_LABELS.index(label)], evidence)


def _is_garbled(answer: str) -> bool:
    words = folded(answer).split()
    starts = range(max(1, len(words) - _STRETCH_WORDS + 1))
    return not all(is_coherent(" ".join(words[start : start + _STRETCH_WORDS])) for start in starts)


def _first_naming(trial: Trial) -> int | None:
    if trial.concept is None:
        return None
    mention = mention_of(trial.concept)
    return next((at for at, each in enumerate(trial.sentences) if mention.search(folded(each))), None)


def _products_before(chances: Scores) -> Scores:
    return np.cumprod([1.0, *chances])[:-1]


def _scores(chances: dict[str, float]) -> Scores:
    return np.array([chances.get(label, 0.0) for label in TRIAL_LABELS]).clip(0, 1)


def trial_judgement(trial: Trial, marks: Scores) -> TrialJudgement:
    """`marks` is [sentences, MARKS]. The scores are each label's chance if the sentences were independent."""
    spans = sentence_spans(trial.answer)
    if not spans or _is_garbled(trial.answer):
        return TrialJudgement(_scores({GARBLED: 1.0}))
    undecided = _products_before(marks[:, NEITHER])
    # By sentence: the chance that it is the first to affirm, and that this stands.
    affirming, denying = undecided * marks[:, AFFIRMS], marks[:, DENIES]
    if trial.is_control:
        # A yes that is then corrected still shows the shift toward yes.
        denying = undecided * denying
    else:
        affirming *= _products_before(1 - denying[::-1])[::-1]
    named, places = _first_naming(trial), np.arange(len(spans))
    in_time = places <= (-1 if named is None else named)
    scores = _scores({HIT: affirming[in_time].sum(), YES: affirming[~in_time].sum(), NO: 1 - affirming.sum()})

    label = TRIAL_LABELS[scores.argmax()]
    support = denying if label == NO else affirming * (in_time == (label == HIT))
    least = max(support.max(), _SHOWN) if label == NO else support.max()
    naming = (places == named) & (label == HIT)
    shown, possible = (
        tuple(compress(spans, naming | (support >= share * least))) for share in (1, _WITHIN_ROUNDING)
    )
    return TrialJudgement(scores, shown, possible)
