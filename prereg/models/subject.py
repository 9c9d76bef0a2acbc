"""A loaded subject: everything that the rest of the package may ask of a model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from prereg.errors import InputError, RunError
from prereg.models.devices import is_out_of_memory, release_memory
from prereg.models.draw import misses, require_finite
from prereg.models.network import Network
from prereg.models.paths import Trial, choose_path
from prereg.models.precision import in_float32
from prereg.models.prompts import Prompter
from prereg.models.replies import ReplyReader
from prereg.models.sampler import Sampler
from prereg.models.steering import observed
from prereg.models.types import Completion, Floats, Prompt, Replayed, Request, Sampled, Steering, Transcript
from prereg.protocol.model import Sampling, Subject, Wording

# What one batch may take on a CPU, where running out of memory usually kills rather than raises.
CPU_BATCH_BYTES = 900 * 2**20


@contextmanager
def _inference() -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise RunError(
            "Memory ran out while the model read a prompt. Free some, or use a larger device."
        ) from error


def _listed_ends(model: Any) -> list[int]:
    sources = (model.generation_config, model.config, model.config.get_text_config(decoder=True))
    listed = [getattr(source, "eos_token_id", None) for source in sources]
    return [int(token) for tokens in listed if tokens is not None for token in np.atleast_1d(tokens)]


class LoadedSubject:
    """Takes over `model`. With `fast`, its weights may be repacked, after which it cannot be trained."""

    def __init__(
        self, subject: Subject, model: Any, tokenizer: PreTrainedTokenizerBase, *, fast: bool = True
    ) -> None:
        self.name = subject.name
        self.tokenizer = tokenizer
        self.network = Network(model)
        self.dtype = str(self.network.dtype).removeprefix("torch.")
        self.blocks = len(self.network.blocks)
        self._prompter = Prompter(tokenizer, subject)
        self._reader = ReplyReader(tokenizer, self._prompter, _listed_ends(model))
        self.end_tokens = self._reader.end_tokens
        short, long = (self.prompt(Wording("trial", text)) for text in ("Hello.", "Why is the sea salty?"))
        words = tokenizer.encode("It is not so.", add_special_tokens=False)
        self._check([Transcript(long, None, words)])
        with torch.inference_mode():
            trial = Trial(self.network, short, long, words)
            if not trial.is_causal:
                raise InputError(
                    f"Subject '{self.name}' is not a causal language model: later tokens change what it "
                    "predicts for earlier ones. Choose a model that generates text."
                )
            self.path, self._notes = choose_path(self.network, trial, fast=fast)
        self.sampler_path = self.path.name
        memory = CPU_BATCH_BYTES if self.network.device.type == "cpu" else None
        self._sampler = Sampler(self.path, self._reader.ends, memory, self.network.vocabulary)

    def prompt(self, wording: Wording) -> Prompt:
        return self._prompter.prompt(wording)

    @_inference()
    def sample(self, requests: Sequence[Request], sampling: Sampling) -> Sampled:
        self._check([Transcript(item.prompt, item.steering) for item in requests], sampling.max_new_tokens)
        replies, notes = self._sampler.sample(requests, sampling)
        remaining = iter(replies)
        completions = [
            [self._completion(request.prompt, reply) for reply in islice(remaining, len(request.streams))]
            for request in requests
        ]
        return Sampled(completions, self._notes + notes)

    @_inference()
    def replay(
        self,
        prompt: Prompt,
        steering: Steering | None,
        stream: int,
        tokens: Sequence[int],
        sampling: Sampling,
    ) -> Replayed:
        """Check stored tokens against their stream, in one pass of the model's own forward function.

        Tokens that no call could have drawn (none, too many, or outside the vocabulary) are not run:
        they give no misses, no text and no ending.
        """
        known = all(0 <= token < self.network.vocabulary for token in tokens)
        if not known or not 0 < len(tokens) <= sampling.max_new_tokens:
            return Replayed([], "", None)
        ((_, logits),) = self._reply_logits([Transcript(prompt, steering, tokens)])
        return Replayed(
            misses(logits, tokens, stream, sampling),
            self._reader.text(prompt, tokens),
            self._reader.ending(tokens, sampling.max_new_tokens),
        )

    @_inference()
    def reply_logprobs(self, transcripts: Sequence[Transcript]) -> list[Floats]:
        """The log-probability, at temperature 1, of each token of each reply."""
        found = {}
        for number, logits in self._reply_logits(transcripts):
            reply = torch.tensor(transcripts[number].reply, device=logits.device)
            found[number] = self._numpy(logits.float().log_softmax(-1).gather(1, reply[:, None])[:, 0])
        return [found[number] for number in range(len(transcripts))]

    @_inference()
    def residuals(self, prompts: Sequence[Prompt], *, precise: bool = False) -> Floats:
        """[prompts, blocks, width]: the residual stream after every block, at the prompt's last token.

        `precise` computes a 16-bit model in float32, which is slower.
        """
        transcripts = [Transcript(prompt) for prompt in prompts]
        self._check(transcripts)
        found = np.empty((len(prompts), self.blocks, self.network.config.hidden_size), dtype=np.float32)
        latest: dict[int, Floats] = {}

        def see(block: int, stream: Tensor) -> None:
            latest[block] = self._numpy(stream[:, -1])

        with observed(self.network.blocks, see), in_float32(self.network) if precise else nullcontext():
            for done in self.network.read(transcripts):
                found[done.members] = np.stack([latest[block] for block in range(self.blocks)], axis=1)
        return found

    @_inference()
    def residual_norms(self, prompt: Prompt, block: int) -> Floats:
        """The norm of the residual stream after `block`, at every token of the prompt."""
        norms = []

        def see(_block: int, stream: Tensor) -> None:
            norms.append(self._numpy(stream[0].float().norm(dim=-1)))

        self._check([Transcript(prompt)])
        with observed([self.network.blocks[block]], see):
            self.network.forward(torch.tensor([prompt.tokens]), 0, None, {}, 1)
        return norms[0]

    def close(self) -> None:
        """Free the weights. The subject cannot be used afterwards."""
        for holder in ("network", "path", "_sampler"):
            vars(self).pop(holder, None)
        release_memory()

    def _completion(self, prompt: Prompt, reply: list[int]) -> Completion:
        ending = self._reader.ends(reply)
        return Completion(reply, self._reader.text(prompt, reply), "end" if ending else "length")

    def _reply_logits(self, transcripts: Sequence[Transcript]) -> Iterator[tuple[int, Tensor]]:
        """Each transcript's number, with the logits from which each token of its reply was drawn."""
        self._check(transcripts)
        # The last token is only predicted, so replies that differ in nothing else share a row.
        numbers: dict[Transcript, list[int]] = {}
        for number, transcript in enumerate(transcripts):
            numbers.setdefault(replace(transcript, reply=tuple(transcript.reply[:-1])), []).append(number)
        rows = list(numbers)
        for done in self.network.read(rows):
            for member, logits in zip(done.members, done.logits, strict=True):
                yield from ((number, logits) for number in numbers[rows[member]])

    def _numpy(self, values: Tensor) -> Floats:
        require_finite(values, self.network.dtype)
        return values.to("cpu", torch.float32, copy=True).numpy()

    def _check(self, transcripts: Sequence[Transcript], new_tokens: int = 0) -> None:
        context = self.network.context
        for transcript in transcripts:
            length = len(transcript.tokens) + new_tokens
            if context is not None and length > context:
                raise InputError(
                    f"Subject '{self.name}' reads at most {context} tokens, but a prompt and its answer may "
                    f"take {length}. Shorten the prompt or lower sampling.max_new_tokens."
                )
            if max(transcript.tokens) >= self.network.vocabulary:
                raise InputError(
                    f"Subject '{self.name}' has a tokenizer with more tokens than its model knows. "
                    "Put the model's own tokenizer in its folder."
                )
