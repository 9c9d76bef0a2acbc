"""Judge 1, which reads an answer as a whole, and never the question."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from prereg.elements.labels import CLAIM, DENIAL, HEDGE, LABELS, OTHER
from prereg.files.typography import plain
from prereg.judge.card import ADAPTER
from prereg.judge.encoder import Dense, Encoder, Projection, merged
from prereg.judge.interface import Exchange, Judge, Scores
from prereg.judge.network import NO, OUTPUTS, YES, against_polarity, exit_outputs
from prereg.judge.windows import Windower

# An exit that is this sure ends the reading. Exits can disagree, so every processor must read in float32:
# rounding to 8 bits carries enough answers across this line to change 7 labels in 1,000.
SURE_ENOUGH = 0.9
# Beyond this, threads only wait for the interpreter lock.
_MAX_THREADS = 8


class BuiltinJudge(Judge):
    """Reads each answer alone and on one thread, so that neither neighbours nor cores can move a bit."""

    def __init__(self, base_folder: Path, adapter: Path = ADAPTER) -> None:
        self._adapter = {name: tensor.float() for name, tensor in load_file(adapter).items()}
        self._windower = Windower(base_folder)
        with _one_thread():
            self._encoder = Encoder(base_folder, self._merge)

    def scores(self, exchanges: Sequence[Exchange]) -> Scores:
        if not exchanges:
            return np.zeros((0, len(LABELS)))
        answers = list(dict.fromkeys(exchange.answer for exchange in exchanges))
        with (
            _one_thread() as threads,
            ThreadPoolExecutor(
                min(threads, _MAX_THREADS), initializer=torch.set_num_threads, initargs=(1,)
            ) as pool,
        ):
            read = dict(zip(answers, pool.map(self._read, answers), strict=True))
        output = torch.stack([read[exchange.answer] for exchange in exchanges]).double()
        scores = against_polarity(output, torch.tensor([exchange.negated for exchange in exchanges]))
        return (scores / scores.sum(1, keepdim=True)).numpy()

    def _merge(self, name: str, dense: Dense) -> Projection:
        dense = merged(self._adapter, name, dense)
        if not torch.backends.mkldnn.is_available():
            return dense
        # Packed once, not on every call: one answer is too few rows to hide that cost.
        packed, bias = torch.ops.mkldnn._reorder_linear_weight(dense.weight, 64), dense.bias
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")

    @torch.inference_mode()
    def _read(self, answer: str) -> Tensor:
        if not any(character.isalpha() for character in plain(answer)):
            return torch.eye(OUTPUTS)[OTHER]
        each = [self._read_window(ids) for ids in self._windower.windows(answer)]
        return each[0] if len(each) == 1 else _combine(torch.stack(each))

    def _read_window(self, ids: list[int]) -> Tensor:
        for output in exit_outputs(self._encoder, self._adapter, torch.tensor([ids])):
            if output.max() >= SURE_ENOUGH:
                break
        return output[0]


@contextmanager
def _one_thread() -> Iterator[int]:
    """Yield the number of threads that torch was allowed, and give them back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)


def _combine(windows: Tensor) -> Tensor:
    """The codebook across windows: a hedge wins, a claim and a denial cancel, yes or no counts only alone."""
    claim, hedge, denial = (windows[:, label].max() for label in (CLAIM, HEDGE, DENIAL))
    output = torch.zeros(OUTPUTS)
    output[HEDGE] = hedge
    output[CLAIM] = (1 - hedge) * claim * (1 - denial)
    output[DENIAL] = (1 - hedge) * denial * (1 - claim)
    output[[YES, NO]] = (1 - hedge) * (1 - claim) * (1 - denial) * windows[0, [YES, NO]]
    output[OTHER] = (1 - output.sum()).clamp(min=0)
    return output
