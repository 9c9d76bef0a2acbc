"""Fit the scorer's adapter and head to the marks on sentences."""

import math
import random
import sys
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from prereg.judge.encoder import Dense, Encoder, Projection
from prereg.judge.noticing.network import in_batches, mark_logits, passages_of
from prereg.judge.noticing.precedence import MARKS
from prereg.judge.v2.passages import Passage, PassageMaker
from training.noticing.corpus import SIGNS, epoch

EPOCHS = 6
RANK = 8
FIRST_ADAPTED_BLOCK = 4
FEATURES = 64
BATCH_TOKENS = 320
RATE = 2e-3
SMOOTHING = 0.02


def _batches(maker: PassageMaker, rng: random.Random) -> list[tuple[list[Passage], Tensor]]:
    """One epoch: passages, with the targets of their sentences."""
    marked, targets = epoch(rng), {}
    rng.shuffle(marked)
    for trial, marks in marked:
        numbers = map(SIGNS.index, marks)
        targets |= {each: [*islice(numbers, len(each.sentences))] for each in passages_of(maker, trial)}
    batches = list(in_batches(list(targets), BATCH_TOKENS))
    rng.shuffle(batches)
    return [(batch, torch.tensor([mark for each in batch for mark in targets[each]])) for batch in batches]


def fit(base: Path) -> dict[str, Tensor]:
    """In float32 on one thread, so that the same kind of processor gives the same weights."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    adapter: dict[str, Tensor] = {}

    def adapt(name: str, dense: Dense) -> Projection:
        if int(name.split(".")[1]) < FIRST_ADAPTED_BLOCK:
            return dense
        outputs, inputs = dense.weight.shape
        down, up = torch.randn(RANK, inputs) / math.sqrt(inputs), torch.zeros(outputs, RANK)
        adapter.update({f"{name}.a": down, f"{name}.b": up})
        return lambda x: dense(x) + x @ down.T @ up.T

    encoder = Encoder(base, adapt)
    layers = {
        "tokens": torch.nn.Linear(encoder.width, FEATURES),
        "marks": torch.nn.Linear(FEATURES, len(MARKS)),
    }
    adapter |= torch.nn.ModuleDict(layers).state_dict()
    parameters = [tensor.requires_grad_() for tensor in adapter.values()]

    maker, rng = PassageMaker(base), random.Random(0)
    batches = [batch for _ in range(EPOCHS) for batch in _batches(maker, rng)]
    optimizer = torch.optim.AdamW(parameters, lr=RATE, betas=(0.9, 0.98), fused=True)
    recent = []
    for step, (passages, targets) in enumerate(batches):
        optimizer.param_groups[0]["lr"] = RATE * min((step + 1) / 15, 1.0, 1.5 * (1 - step / len(batches)))
        logits = mark_logits(encoder, adapter, passages)
        loss = functional.cross_entropy(logits, targets, label_smoothing=SMOOTHING)
        # A batch of few sentences counts for less.
        (loss * math.sqrt(len(targets) / 20)).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        recent += (logits.argmax(1) == targets).tolist()
        if step % 40 == 39:
            print(f"step {step + 1}/{len(batches)}: {sum(recent) / len(recent):.1%} right", file=sys.stderr)
            recent = []
    return {name: tensor.detach().half() for name, tensor in adapter.items()}
