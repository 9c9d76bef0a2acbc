"""The scorer's network: a frozen encoder with a low-rank adapter, and one head that marks sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from prereg.judge.encoder import Dense, Encoder, merged
from prereg.judge.interface import Scores
from prereg.judge.noticing.precedence import MARKS, Trial, TrialJudgement, trial_judgement
from prereg.judge.v2.network import sentence_features
from prereg.judge.v2.passages import Passage, PassageMaker

# Many sentences that are each 1% a denial must not add up to one.
_SHARPNESS = 2.0
_BATCH_TOKENS = 1024


def passages_of(maker: PassageMaker, trial: Trial) -> list[Passage]:
    """A plain statement of a false fact is a yes only after its question. A trial's own is never read."""
    if not (trial.is_control and trial.sentences):
        return maker.alone(trial.sentences)
    first, *later = maker.alone([trial.question, *trial.sentences])
    return [each for each in (replace(first, sentences=first.sentences[1:]), *later) if each.sentences]


def mark_logits(encoder: Encoder, adapter: Mapping[str, Tensor], passages: Sequence[Passage]) -> Tensor:
    """[sentences, MARKS]"""
    features = sentence_features(encoder, adapter, passages)
    return functional.linear(features, adapter["marks.weight"], adapter["marks.bias"])


def in_batches(passages: Sequence[Passage], tokens: int) -> Iterator[list[Passage]]:
    """Of like length, and of at most `tokens` unless one passage has more."""
    ordered = sorted(passages, key=lambda each: len(each.ids))
    for steps, group in groupby(ordered, lambda each: -(-len(each.ids) // 8)):
        alike, size = list(group), max(1, tokens // (8 * steps))
        yield from (alike[at : at + size] for at in range(0, len(alike), size))


class TrialScorer:
    """In float32 on the processor, wherever the judge runs: trials are few and short."""

    def __init__(self, base_folder: Path, adapter: Path) -> None:
        self._adapter = {name: each.float() for name, each in load_file(adapter).items()}
        self._maker = PassageMaker(base_folder)
        self._encoder = Encoder(base_folder, self._adapted)

    @torch.inference_mode()
    def judgements(self, trials: Sequence[Trial]) -> list[TrialJudgement]:
        passages = [passages_of(self._maker, trial) for trial in trials]
        read: dict[Passage, Scores] = {}
        for batch in in_batches([*dict.fromkeys(one for each in passages for one in each)], _BATCH_TOKENS):
            chances = (_SHARPNESS * mark_logits(self._encoder, self._adapter, batch).double()).softmax(1)
            parts = chances.split([len(passage.sentences) for passage in batch])
            read |= zip(batch, (part.numpy() for part in parts), strict=True)
        return [
            trial_judgement(trial, np.concatenate([np.zeros((0, len(MARKS))), *map(read.__getitem__, each)]))
            for trial, each in zip(trials, passages, strict=True)
        ]

    def _adapted(self, name: str, dense: Dense) -> Dense:
        """Unlike a judge's, this adapter leaves some projections as they are."""
        return merged(self._adapter, name, dense) if f"{name}.a" in self._adapter else dense
