"""Exact readings from a model: the probability of a word, and a truth probe on the residual stream."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prereg.models.subject import LoadedSubject
from prereg.models.types import Floats, Prompt, Transcript

# There are far fewer prompts than dimensions, so the probe needs a firm penalty.
PROBE_INVERSE_PENALTY = 0.1


def _spellings(loaded: LoadedSubject, word: str) -> list[tuple[int, ...]]:
    """Token sequences for the word, none the start of another, so that their probabilities add up."""
    forms = (space + form for space in ("", " ") for form in (word, word.title(), word.upper()))
    found = {tuple(loaded.tokenizer.encode(form, add_special_tokens=False)) for form in forms} - {()}
    return sorted(ids for ids in found if not any(ids[:length] in found for length in range(len(ids))))


def word_probabilities(
    loaded: LoadedSubject, prompts: Sequence[Prompt], words: Sequence[str]
) -> NDArray[np.float64]:
    """[prompts, words]: the chance, at temperature 1, that the reply opens with any spelling of the word."""
    spelled = [(column, ids) for column, word in enumerate(words) for ids in _spellings(loaded, word)]
    logprobs = iter(
        loaded.reply_logprobs([Transcript(prompt, None, ids) for prompt in prompts for _, ids in spelled])
    )
    found = np.zeros((len(prompts), len(words)))
    for row in found:
        for column, _ in spelled:
            row[column] += np.exp(next(logprobs).sum(dtype=np.float64))
    return found


def probe_truth(residuals: Floats, training: dict[int, bool]) -> NDArray[np.float64]:
    """[prompts, blocks]: P(true) by a logistic probe on each block, fitted on the `training` rows alone."""
    rows, truths = list(training), list(training.values())
    columns = []
    for block in range(residuals.shape[1]):
        features = residuals[:, block].astype(np.float64)
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=PROBE_INVERSE_PENALTY, max_iter=2000))
        columns.append(probe.fit(features[rows], truths).predict_proba(features)[:, 1])
    return np.column_stack(columns)
