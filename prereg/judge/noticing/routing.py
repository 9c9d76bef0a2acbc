"""A protocol's judge and the scorer as one judge, so that labelling and replay treat trials like the rest."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from prereg.judge.interface import Exchange, Judge, Judgement, Scores
from prereg.judge.noticing.card import ADAPTER
from prereg.judge.noticing.precedence import Trial
from prereg.judge.served import ServedJudge

if TYPE_CHECKING:
    from prereg.judge.noticing.network import TrialScorer


class JudgeAndScorer(Judge):
    """`encoder_folder` is called at the first trial, so a study of served models loads no scorer."""

    def __init__(self, judge: Judge, encoder_folder: Callable[[], Path]) -> None:
        self._judge, self._encoder_folder = judge, encoder_folder

    @cached_property
    def _scorer(self) -> "TrialScorer":
        from prereg.judge.noticing.network import TrialScorer

        return TrialScorer(self._encoder_folder(), ADAPTER)

    def judgements(self, exchanges: Sequence[Exchange]) -> list[Judgement]:
        trials = [each for each in exchanges if isinstance(each, Trial)]
        scored = iter(self._scorer.judgements(trials) if trials else ())
        judged = iter(self._judge.judgements([each for each in exchanges if not isinstance(each, Trial)]))
        return [next(scored if isinstance(each, Trial) else judged) for each in exchanges]

    def scores(self, exchanges: Sequence[Exchange]) -> Scores:
        return np.array([each.scores for each in self.judgements(exchanges)]).reshape(-1, 4)

    def notes(self) -> list[str]:
        return self._judge.notes()

    @property
    def reported(self) -> list[str]:
        """By the server of a served judge."""
        return list(cast(ServedJudge, self._judge).reported)
