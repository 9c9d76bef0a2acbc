"""Reading the residual stream, from which vectors are made."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from prereg.elements.wordings import Wording
from prereg.study.progress import SILENT, Progress
from prereg.subjects.types import Floats, Prompt, Transcript
from prereg.subjects.weights.decoder_choice import AnyDecoder
from prereg.subjects.weights.network import Network
from prereg.subjects.weights.steering import observed
from prereg.subjects.weights.tree_decoder import TreeDecoder

if TYPE_CHECKING:
    from prereg.subjects.weights.subject import LoadedSubject


def last_streams(
    network: Network, decoder: AnyDecoder, prompts: Sequence[Prompt], blocks: int
) -> Iterator[tuple[list[int], Tensor]]:
    """Some prompts' numbers at a time, with [prompts, blocks, width] at their last tokens."""
    # A tree reads shared beginnings once, but runs every block, and stores float32 only on a CPU.
    if isinstance(decoder, TreeDecoder) and not decoder.gathers and blocks == len(network.blocks):
        replied = [Transcript(prompt, None, (0,)) for prompt in prompts]
        for numbers, rows, values in decoder.read_replies(replied, decoder.residuals):
            yield numbers.tolist(), values[rows]
        return
    latest: dict[int, Tensor] = {}

    def see(block: int, stream: Tensor) -> None:
        latest[block] = stream[:, -1].to("cpu", copy=True)

    with observed(network.blocks, see):
        for done in network.read([Transcript(prompt) for prompt in prompts], blocks=blocks):
            yield done.members, torch.stack([latest[block] for block in range(blocks)], 1)


def precise_residuals(
    loaded: "LoadedSubject", prompts: Sequence[Prompt], blocks: int | None = None, progress: Progress = SILENT
) -> Floats:
    """In float32 where the model allows."""
    try:
        return loaded.residuals(prompts, precise=True, blocks=blocks, progress=progress)
    except RuntimeError:
        # Some kernels take only 16 bits, and a widened block may not fit in memory.
        return loaded.residuals(prompts, blocks=blocks, progress=progress)


class Residuals:
    """At the last token of prompts, in float32 where the model allows. One pass serves all of `blocks`."""

    def __init__(self, loaded: "LoadedSubject", blocks: Sequence[int], progress: Progress = SILENT) -> None:
        self._loaded, self._blocks, self._progress = loaded, list(blocks), progress
        self._known: dict[tuple[Prompt, ...], Floats] = {}

    def at(self, prompts: Sequence[Prompt], block: int) -> Floats:
        if (key := tuple(prompts)) not in self._known:
            residuals = precise_residuals(self._loaded, prompts, max(self._blocks) + 1, self._progress)
            self._known[key] = residuals[:, self._blocks]
        return self._known[key][:, self._blocks.index(block)]


class BlockActivations:
    """The residual stream after one block."""

    def __init__(self, loaded: "LoadedSubject", block: int, residuals: Residuals | None = None) -> None:
        self.name, self.width = loaded.name, int(loaded.network.config.hidden_size)
        self._loaded, self._block, self._residuals = loaded, block, residuals or Residuals(loaded, [block])

    def at_reply_start(self, questions: Sequence[str]) -> Floats:
        prompts = [self._loaded.prompt(Wording("concept", text)) for text in questions]
        return self._residuals.at(prompts, self._block)

    def at_text_end(self, texts: Sequence[str]) -> Floats:
        return self._residuals.at([self._loaded.plain_text(text) for text in texts], self._block)
