"""The residual stream at the last token of prompts, by the cheapest route that the decoder has."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from prereg.subjects.types import Prompt, Transcript
from prereg.subjects.weights.decoder_choice import AnyDecoder
from prereg.subjects.weights.network import Network
from prereg.subjects.weights.steering import observed
from prereg.subjects.weights.tree_decoder import TreeDecoder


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
