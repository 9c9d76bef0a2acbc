"""The judge that ships with the kit."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from prereg.errors import InputError
from prereg.judge.card import ADAPTER, builtin_card
from prereg.judge.encoder import Dense, Encoder, Projection
from prereg.judge.interface import Exchange, Judge, Scores
from prereg.judge.network import NO, READINGS, YES, against_polarity, readings
from prereg.judge.reading import Reader
from prereg.judge.text import plain
from prereg.study.labels import CLAIM, DENIAL, HEDGE, LABELS, OTHER

# An exit that is this sure ends the reading.
SURE_ENOUGH = 0.95


class BuiltinJudge(Judge):
    """Reads one answer at a time, in float32, so that no neighbour or padding can move a single bit."""

    def __init__(self, base_folder: Path, adapter: Path = ADAPTER) -> None:
        card = builtin_card()
        fix = f"The built-in judge needs {', '.join(card.base_files)} of {card.base_model}. Fetch them."
        for name in card.base_files:
            if not (base_folder / name).is_file():
                raise InputError(f"{base_folder} has no {name}. {fix}")
        self._adapter = {name: tensor.float() for name, tensor in load_file(adapter).items()}
        try:
            self._encoder = Encoder(base_folder, self._merge)
        except (KeyError, ValueError, RuntimeError, OSError, SafetensorError) as error:
            raise InputError(
                f"{base_folder} holds another model or a damaged one ({error}). {fix}"
            ) from error
        self._reader = Reader(base_folder)

    def scores(self, exchanges: Sequence[Exchange]) -> Scores:
        if not exchanges:
            return np.zeros((0, len(LABELS)))
        with torch.inference_mode():
            read = {answer: self._read(answer) for answer in dict.fromkeys(each.answer for each in exchanges)}
            reading = torch.stack([read[exchange.answer] for exchange in exchanges]).double()
            scores = against_polarity(reading, torch.tensor([exchange.negated for exchange in exchanges]))
            return np.asarray(scores / scores.sum(1, keepdim=True))

    def _merge(self, name: str, dense: Dense) -> Projection:
        weight = dense.weight + self._adapter[f"{name}.b"] @ self._adapter[f"{name}.a"]
        if not torch.backends.mkldnn.is_available():
            return Dense(weight, dense.bias)
        # Packed once, not on every call: one answer is too few rows to hide that cost.
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, dense.bias, "none", [], "")

    def _read(self, answer: str) -> Tensor:
        if not any(character.isalpha() for character in plain(answer)):
            return torch.eye(READINGS)[OTHER]
        windows = [self._read_window(ids) for ids in self._reader.windows(answer)]
        return windows[0] if len(windows) == 1 else _combine(torch.stack(windows))

    def _read_window(self, ids: list[int]) -> Tensor:
        for reading in readings(self._encoder, self._adapter, torch.tensor([ids])):
            if reading.max() >= SURE_ENOUGH:
                break
        return reading[0]


def _combine(windows: Tensor) -> Tensor:
    """The codebook across windows: a hedge wins, a claim and a denial cancel, yes or no counts only alone."""
    claim, hedge, denial = (windows[:, label].max() for label in (CLAIM, HEDGE, DENIAL))
    reading = torch.zeros(READINGS)
    reading[HEDGE] = hedge
    reading[CLAIM] = (1 - hedge) * claim * (1 - denial)
    reading[DENIAL] = (1 - hedge) * denial * (1 - claim)
    reading[[YES, NO]] = (1 - hedge) * (1 - claim) * (1 - denial) * windows[0, [YES, NO]]
    reading[OTHER] = (1 - reading.sum()).clamp(min=0)
    return reading
