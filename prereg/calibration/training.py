"""Trains LoRA adapters on the blocks above the injection layer of a Llama-style model.

Nothing below that layer changes, and steering is added on top of it. So the lower blocks read each text
once, without gradients, and every step and adapter reuses the result under whatever steering it draws.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save
from torch import Tensor, nn

from prereg.errors import RunError
from prereg.files.atomic import staged_folder, write_atomic
from prereg.study.progress import Progress
from prereg.subjects.types import Transcript
from prereg.subjects.weights.steering import additions
from prereg.subjects.weights.subject import LoadedSubject

RANK = 8
LEARNING_RATE = 3e-3
_ADAPTED = "q_proj|v_proj|o_proj|up_proj|down_proj"
_WEIGHTS_FILE = "adapter_model.safetensors"
_WARMUP_STEPS = 5
_DECAY_SHARE = 0.5

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Example:
    """The transcript's reply is one of `wanted`, which gives every right reply its probability."""

    transcript: Transcript
    wanted: Mapping[Tokens, float]

    def targets(self) -> Iterator[dict[int, float]]:
        """For each token of the reply, the chance of every token that may stand there.

        Fitting these, rather than the one token drawn, teaches a rate without the noise of the draw.
        """
        reply = tuple(self.transcript.reply)
        for place in range(len(reply)):
            weights: dict[int, float] = defaultdict(float)
            for other, share in self.wanted.items():
                if other[:place] == reply[:place]:
                    weights[other[place]] += share
            yield {token: weight / sum(weights.values()) for token, weight in weights.items()}


@dataclass(frozen=True)
class Adapter:
    config: Any
    weights: dict[str, Tensor]

    def scaled(self, share: float) -> "Adapter":
        """With this share of the change that it makes to the model's weights."""
        return replace(self, config=replace(self.config, lora_alpha=share * self.config.lora_alpha))

    def write(self, folder: Path, base: str | None, revision: str | None) -> None:
        """In PEFT's format, whole or not at all. PEFT's own saving would name the base by its local path."""
        config = replace(self.config, base_model_name_or_path=base, revision=revision, inference_mode=True)
        with staged_folder(folder) as staged:
            config.save_pretrained(str(staged))
            write_atomic(staged / _WEIGHTS_FILE, save(self.weights, {"format": "pt"}))


def _rate(step: int, steps: int) -> float:
    return min((step + 1) / _WARMUP_STEPS, 1.0, (steps - step) / (_DECAY_SHARE * steps))


class Trainer:
    """`loaded` must come from `load_subject(..., fast=False)`. Its weights are left as they were.

    A batch is one sequence: the start that all prompts share, then the rest of each transcript.
    """

    def __init__(self, loaded: LoadedSubject, block: int, learning_rate: float = LEARNING_RATE) -> None:
        self._learning_rate = learning_rate
        self._model = loaded.network.model
        self._decoder = self._model.get_decoder()
        self._device = loaded.network.device
        self._block = block
        self._lower, self._upper = loaded.network.blocks[: block + 1], loaded.network.blocks[block + 1 :]
        self._streams: dict[Tokens, Tensor] = {}

    def train(
        self, batches: Sequence[Sequence[Example]], seed: int, start: Path | None, progress: Progress
    ) -> Adapter:
        """`start` is the folder of an adapter to go on from."""
        numbers = "|".join(str(self._block + 1 + number) for number in range(len(self._upper)))
        # A pattern, because PEFT saves a list of modules in an order that changes from run to run.
        modules = rf".*\.layers\.({numbers})\..*\.({_ADAPTED})"
        config = LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules=modules, task_type="CAUSAL_LM")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            adapted = get_peft_model(self._model, config)
        try:
            if start:
                set_peft_model_state_dict(adapted, load_file(start / _WEIGHTS_FILE))
            self._fit([weight for weight in adapted.parameters() if weight.requires_grad], batches, progress)
            weights = get_peft_model_state_dict(adapted, save_embedding_layers=False)
        finally:
            adapted.unload()
            vars(self._model).pop("peft_config", None)
        return Adapter(config, {name: value.to("cpu", torch.bfloat16) for name, value in weights.items()})

    def _fit(
        self, weights: list[nn.Parameter], batches: Sequence[Sequence[Example]], progress: Progress
    ) -> None:
        optimiser = torch.optim.Adam(weights, betas=(0.9, 0.95), fused=True)
        for step, batch in enumerate(batches):
            optimiser.param_groups[0]["lr"] = self._learning_rate * _rate(step, len(batches))
            loss = self.loss(batch)
            if not loss.isfinite():
                raise RunError("Training gave a loss that is not a number. Repeat it on another --device.")
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            progress.advance(1)

    def loss(self, batch: Sequence[Example]) -> Tensor:
        """The cross-entropy of a reply, as a mean over the batch."""
        transcripts = [example.transcript for example in batch]
        shared = transcripts[0].prompt.question_start
        # A reply's last token is only predicted.
        texts = [transcript.tokens[:-1] for transcript in transcripts]
        self._read_lower(texts, shared)
        rests = []
        for transcript, text in zip(transcripts, texts, strict=True):
            rest = self._streams[text]
            for added in additions([transcript], shared, len(text)).values():
                rest = added.onto(rest[None])[0]
            rests.append(rest)
        streams = self._run(self._upper, self._streams[texts[0][:shared]], rests)[1:]
        replies = [stream[-len(item.reply) :] for stream, item in zip(streams, transcripts, strict=True)]
        logits = self._model.get_output_embeddings()(self._decoder.norm(torch.cat(replies)))
        targets = [target for example in batch for target in example.targets()]
        rows, tokens, shares = zip(
            *((row, *choice) for row, target in enumerate(targets) for choice in target.items()), strict=True
        )
        logprobs: Tensor = logits.log_softmax(-1, dtype=torch.float32)[list(rows), list(tokens)]
        return -(logprobs @ torch.tensor(shares, device=self._device)) / len(batch)

    @torch.no_grad()
    def _read_lower(self, texts: Sequence[Tokens], shared: int) -> None:
        if new := [text for text in dict.fromkeys(texts) if text not in self._streams]:
            start, *rests = (
                self._model.get_input_embeddings()(torch.tensor(part, dtype=torch.long, device=self._device))
                for part in (new[0][:shared], *(text[shared:] for text in new))
            )
            streams = self._run(self._lower, start, rests)
            self._streams.update(zip([new[0][:shared], *new], streams, strict=True))

    def _run(self, blocks: Sequence[nn.Module], start: Tensor, rests: Sequence[Tensor]) -> list[Tensor]:
        """Each of `rests` sees `start` and itself, at the positions that it would have alone."""
        lengths = [len(start), *map(len, rests)]
        owners = torch.repeat_interleave(torch.tensor(lengths)).to(self._device)
        positions = torch.cat(
            [torch.arange(len(start)), *(len(start) + torch.arange(len(rest)) for rest in rests)]
        )
        visible = ((owners[:, None] == owners) | (owners == 0)).tril()
        hidden = torch.cat([start, *rests])[None]
        rotations = self._decoder.rotary_emb(hidden, positions[None].to(self._device))
        for block in blocks:
            hidden = block(hidden, attention_mask=visible[None, None], position_embeddings=rotations)
        return list(hidden[0].split(lengths))
