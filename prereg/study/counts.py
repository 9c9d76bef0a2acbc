"""Label counts by wording and state: the only thing that the analysis sees of a run."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Counts:
    """`table[wording, state, label]`, with `none` as the first state. Every cell holds an answer."""

    wordings: tuple[str, ...]
    states: tuple[str, ...]
    table: NDArray[np.int64]


@dataclass(frozen=True)
class ControlCount:
    """Unsure answers to the factual questions in one state, pooled over the questions."""

    unsure: int
    answers: int
