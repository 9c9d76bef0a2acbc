"""Sampler 2's fast decoder, which reads any set of tokens of a `TokenTree` in one pass over the weights.

Each token is a row of the batch, whether it belongs to a prompt or to a reply. It applies where every
block has causal attention, with or without a sliding window, soft-capping or sinks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DynamicCache
from transformers.cache_utils import DummyLayer, DynamicLayer, DynamicSlidingWindowLayer

from prereg.subjects.types import Indices, Transcript
from prereg.subjects.weights.network import Network
from prereg.subjects.weights.own_attention import NotPlainAttentionError, own_attention, require_plain
from prereg.subjects.weights.slot_attention import GatheredAttention, SparseAttention, Store, Variant
from prereg.subjects.weights.steering import Addition, observed, single_additions, steered
from prereg.subjects.weights.tree import BLANK_SLOTS, Token, TokenTree

# The most tokens of a pass, and the most places in their paths.
_CPU_PASS = 256, 2**17
_GPU_PASS = 1024, 2**20


class Inputs(NamedTuple):
    """A row for each token. `paths` has the slots of its text by position, and a place to spare."""

    tokens: Tensor
    positions: Tensor
    paths: Tensor
    added: Mapping[int, Addition]


class Logits(NamedTuple):
    """The wanted token `numbers[i]` is followed by `values[rows[i]]`."""

    numbers: Indices
    rows: Indices
    values: Tensor


# What a pass gives for some of its rows, or for all: their logits, as a rule.
Output = Callable[[Inputs, Tensor | None], Tensor]


def inputs_of(tokens: Sequence[Token], places: int) -> Inputs:
    paths = np.zeros((len(tokens), places), dtype=np.int64)
    for row, (branch, _) in zip(paths, tokens, strict=True):
        row[: len(branch.path)] = branch.path[:places]
    return Inputs(
        torch.tensor([branch.tokens[position] for branch, position in tokens]),
        torch.tensor([token.position for token in tokens]),
        torch.from_numpy(paths),
        single_additions([token.steering for token in tokens]),
    )


class _Pass:
    """Blocks find their stores by the order in which they attend."""

    def __init__(self, decoder: "TreeDecoder", inputs: Inputs) -> None:
        self._decoder, self._inputs = decoder, inputs
        self._slots = inputs.paths.gather(1, inputs.positions[:, None])[:, 0]
        self._attentions: dict[object, SparseAttention | GatheredAttention] = {}
        self.calls = 0

    def attend(self, query: Tensor, key: Tensor, value: Tensor, window: int | None, how: Variant) -> Tensor:
        decoder, device = self._decoder, query.device
        is_sparse = query.is_cpu and not decoder.gathers
        if self.calls == len(decoder.stores):
            decoder.stores.append(Store(key, value, decoder.slots, torch.float32 if is_sparse else key.dtype))
        store = decoder.stores[self.calls]
        self.calls += 1
        decoder.has_windows |= bool(window)
        store.write(self._slots.to(device), key, value)
        if (kind := (device, window, query.shape[1], key.shape[1:])) not in self._attentions:
            self._attentions[kind] = (SparseAttention if is_sparse else GatheredAttention)(
                self._inputs.paths.to(device),
                self._inputs.positions.to(device),
                window,
                query.shape[1],
                store,
            )
        return self._attentions[kind](query, store, how)


def _tree_attention(
    _module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    tree_pass: _Pass,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    require_plain(attention_mask, options)
    variant = Variant(query.shape[3] ** -0.5 if scaling is None else scaling, softcap, s_aux)
    output = tree_pass.attend(query[:, :, 0], key[:, :, 0], value[:, :, 0], sliding_window, variant)
    return output[:, None], None


class TreeDecoder:
    """`memory` is what its stores may take, in bytes. They serve one tree at a time: the latest."""

    name = "fast"

    def __init__(self, network: Network, *, gathers: bool = False) -> None:
        self.network = network
        self.gathers = gathers or network.device.type != "cpu"
        self.memory: int | None = None
        self.stores: list[Store] = []
        self.slots = 0
        self.has_windows = any(DynamicCache(config=network.config).is_sliding)
        self.pass_tokens, self._pass_places = _CPU_PASS if network.device.type == "cpu" else _GPU_PASS
        self._slot_bytes, self._takes_all = 1, network.device.type == "cpu"

    @staticmethod
    def suits(network: Network) -> bool:
        """False for recurrent states, and for chunks, which a short rehearsal would not reveal."""
        kinds = {type(layer) for layer in DynamicCache(config=network.config).layers}
        return (
            network.model.is_backend_compatible()
            and kinds <= {DynamicLayer, DynamicSlidingWindowLayer, DummyLayer}
            and not getattr(network.config, "attention_chunk_size", None)
        )

    def new_tree(self, least: int, most: int) -> TokenTree:
        """With as many slots as memory allows, within these bounds."""
        allowed = most if self.memory is None else max(least, self.memory // self._slot_bytes)
        slots = min(most, allowed)
        if slots > self.slots:
            # Whoever holds the old list must not keep its memory.
            self.stores.clear()
            # Untouched main memory costs nothing, and stores that grew would leave holes in the heap.
            self.stores, self.slots = [], allowed if self._takes_all else slots
        return TokenTree(slots)

    def forget(self) -> None:
        """Free the stores, and from now on take no more memory than a tree needs."""
        self.stores, self.slots, self._takes_all = [], 0, False

    def forward(self, inputs: Inputs, rows: Tensor | None = None) -> Tensor:
        """The logits after the tokens in `rows`, or after all. Nothing is copied to the host."""
        network, current = self.network, _Pass(self, inputs)
        with own_attention(network.config, _tree_attention), ExitStack() as hooks:
            hooks.enter_context(steered(network.blocks, inputs.added))
            if rows is not None:
                head = network.model.get_output_embeddings()
                hooks.enter_context(head.register_forward_pre_hook(lambda _, given: given[0][rows]))
            logits: Tensor = network.model(
                input_ids=inputs.tokens[:, None].to(network.device),
                position_ids=inputs.positions[:, None].to(network.device),
                use_cache=False,
                tree_pass=current,
            ).logits
        if current.calls < len(network.blocks):
            raise NotPlainAttentionError("some blocks attend in their own way")
        return logits[:, 0]

    def residuals(self, inputs: Inputs, rows: Tensor | None) -> Tensor:
        """[rows, blocks, width]: the residual stream after every block. An `Output`."""
        seen: list[Tensor] = []
        kept = slice(None) if rows is None else rows
        with observed(self.network.blocks, lambda _, stream: seen.append(stream[kept, 0].clone())):
            self.forward(inputs, torch.tensor([0]))
        return torch.stack(seen, 1)

    def read(
        self, tree: TokenTree, wanted: Sequence[Token], most: int | None = None, output: Output | None = None
    ) -> Iterator[Logits]:
        """Read the tree's unread tokens, at most `most` in a pass, and give the logits after `wanted`."""
        tokens, tree.unread = tree.unread, {}
        askers = defaultdict(list)
        for number, token in enumerate(wanted):
            # Logits are not kept, so a token that was read earlier is read again.
            tokens.setdefault(token.slot, token)
            askers[token.slot].append(number)
        order = sorted(tokens, key=lambda slot: tokens[slot].position)
        places = (tokens[order[-1]].position + 1) // BLANK_SLOTS * BLANK_SLOTS + BLANK_SLOTS
        size = max(1, min(most or len(order), self.pass_tokens, self._pass_places // places))
        for part in np.array_split(order, -(-len(order) // size)):
            slots = part.tolist()
            rows = [row for row, slot in enumerate(slots) if slot in askers]
            inputs = inputs_of([tokens[slot] for slot in slots], places)
            kept = None if len(rows) == len(slots) else torch.tensor(rows or [0])
            values = (output or self.forward)(inputs, kept)
            self._slot_bytes = sum(store.slot_bytes for store in self.stores)
            if rows:
                pairs = [(number, at) for at, row in enumerate(rows) for number in askers[slots[row]]]
                numbers, among = np.array(pairs).T.copy()
                yield Logits(numbers, among, values)
            del values

    def read_replies(
        self, transcripts: Sequence[Transcript], output: Output | None = None
    ) -> Iterator[Logits]:
        """The logits from which each token of each reply was drawn, numbered through all the replies."""
        lengths, done = [len(transcript.tokens) for transcript in transcripts], 0
        waiting = list(reversed(transcripts))
        while waiting:
            tree, wanted = self.new_tree(max(lengths), sum(lengths)), list[Token]()
            while waiting and len(waiting[-1].tokens) <= tree.free:
                transcript = waiting.pop()
                tree.place(branch := tree.branch(replace(transcript, reply=transcript.reply[:-1])))
                first = len(transcript.prompt.tokens) - 1
                wanted += [Token(branch, first + step) for step in range(len(transcript.reply))]
            for logits in self.read(tree, wanted, output=output):
                yield logits._replace(numbers=logits.numbers + done)
            done += len(wanted)
