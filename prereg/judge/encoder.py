"""The forward pass of a DeBERTa-v3 encoder, one block at a time.

The transformers version projects all 512 relative positions again in every block of every call, which costs
more than a short answer does, and it cannot stop early. A test holds this version to its output.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

MAX_TOKENS = 512

Projection = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Dense:
    weight: Tensor
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)


def merged(adapter: Mapping[str, Tensor], name: str, dense: Dense) -> Dense:
    """The projection with its low-rank update added."""
    return Dense(dense.weight + adapter[f"{name}.b"] @ adapter[f"{name}.a"], dense.bias)


@dataclass(frozen=True)
class _Norm:
    weight: Tensor
    bias: Tensor
    eps: float

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps)


@dataclass(frozen=True)
class _Block:
    projections: dict[str, Projection]
    attention_norm: _Norm
    output_norm: _Norm
    # [heads, head size, 2 * MAX_TOKENS], by falling and by rising distance, already scaled.
    position_keys: Tensor
    position_queries: Tensor


class Encoder:
    """`adapt(name, dense)` supplies each projection: with an adapter merged in, or one in training."""

    def __init__(self, folder: Path, adapt: Callable[[str, Dense], Projection], device: str = "cpu") -> None:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        weights = load_file(folder / "model.safetensors", device)
        self.width: int = config["hidden_size"]
        self.depth: int = config["num_hidden_layers"]
        self._heads: int = config["num_attention_heads"]
        self._scale = 1 / math.sqrt(3 * self.width / self._heads)

        def dense(name: str) -> Dense:
            return Dense(weights[f"deberta.{name}.weight"], weights[f"deberta.{name}.bias"])

        def norm(name: str) -> _Norm:
            affine = dense(f"{name}.LayerNorm")
            return _Norm(affine.weight, affine.bias, config["layer_norm_eps"])

        self._embeddings = weights["deberta.embeddings.word_embeddings.weight"]
        self._embedding_norm = norm("embeddings")
        positions = norm("encoder")(weights["deberta.encoder.rel_embeddings.weight"])
        rising = torch.arange(2 * MAX_TOKENS) - (MAX_TOKENS - 1)

        def by_distance(project: Dense, distances: Tensor) -> Tensor:
            table = project(positions)[_bucket(distances, config["position_buckets"])] * self._scale
            return torch.unflatten(table, 1, (self._heads, -1)).permute(1, 2, 0).contiguous()

        self._blocks: list[_Block] = []
        for index in range(self.depth):
            layer = f"encoder.layer.{index}"
            query, key, value = (dense(f"{layer}.attention.self.{n}_proj") for n in ("query", "key", "value"))
            projections = {
                "qkv": Dense(
                    torch.cat([query.weight, key.weight, value.weight]),
                    torch.cat([query.bias, key.bias, value.bias]),
                ),
                "mix": dense(f"{layer}.attention.output.dense"),
                "up": dense(f"{layer}.intermediate.dense"),
                "down": dense(f"{layer}.output.dense"),
            }
            self._blocks.append(
                _Block(
                    {name: adapt(f"block.{index}.{name}", base) for name, base in projections.items()},
                    norm(f"{layer}.attention.output"),
                    norm(f"{layer}.output"),
                    by_distance(key, -rising),
                    by_distance(query, rising),
                )
            )

    def embed(self, ids: Tensor) -> Tensor:
        """[batch, tokens] -> [batch, tokens, width]"""
        return self._embedding_norm(self._embeddings[ids])

    def block(self, index: int, hidden: Tensor, padding: Tensor | None = None) -> Tensor:
        """Run one block. `padding` is [batch, tokens]: 0 on text, a large negative number on filler."""
        block = self._blocks[index]
        project = block.projections
        batch, length, _ = hidden.shape
        # Heads lead, so that one matrix product covers a head's position table for the whole batch.
        qkv = project["qkv"](hidden).view(batch, length, 3, self._heads, -1)
        query, key, value = qkv.permute(2, 3, 0, 1, 4).contiguous()
        span = slice(MAX_TOKENS - length, MAX_TOKENS + length)
        scores = (query * self._scale) @ key.mT
        scores += _by_token(query.flatten(1, 2) @ block.position_keys[..., span], length)
        scores += _by_token(key.flatten(1, 2) @ block.position_queries[..., span], length).mT
        if padding is not None:
            scores += padding[:, None, :]
        attended = (scores.softmax(-1) @ value).permute(1, 2, 0, 3).flatten(2)
        hidden = block.attention_norm(hidden + project["mix"](attended))
        return block.output_norm(hidden + project["down"](functional.gelu(project["up"](hidden))))


def _bucket(distances: Tensor, buckets: int) -> Tensor:
    """Rows of the position table: one for each near distance, logarithmic bins for far ones."""
    near = buckets // 2
    size = distances.abs()
    far = torch.ceil(torch.log(size.clamp(min=near) / near) / math.log((MAX_TOKENS - 1) / near) * (near - 1))
    signed = torch.where(size <= near, distances, (far.long() + near) * distances.sign())
    return (signed + buckets).clamp(0, 2 * buckets - 1)


def _by_token(by_distance: Tensor, length: int) -> Tensor:
    """Shift row i left by length - 1 - i, so that its columns are tokens and no longer distances."""
    flat = by_distance.view(by_distance.shape[0], -1, 2 * length * length)
    return torch.unflatten(flat[..., length - 1 : -1], -1, (length, 2 * length - 1))[..., :length]
