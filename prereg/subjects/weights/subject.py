"""A loaded subject: everything that the rest of the package may ask of a model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from prereg.design.streams import Streams
from prereg.elements.wordings import Wording
from prereg.errors import InputError, RunError
from prereg.protocol.model import Protocol, Sampling, Scope, Subject
from prereg.study.progress import SILENT, Progress
from prereg.study.records import Dose
from prereg.subjects.conversations import Conversations, turn_by_turn
from prereg.subjects.interface import Point, Vectors
from prereg.subjects.samplers import SAMPLERS, SamplerVersion
from prereg.subjects.types import (
    Completion,
    Floats,
    PinnedVector,
    Prompt,
    Replayed,
    Request,
    Sampled,
    Steering,
    Transcript,
)
from prereg.subjects.weights.activations import precise_residuals
from prereg.subjects.weights.decoder_choice import choose_decoder, choose_sampler
from prereg.subjects.weights.devices import (
    describe_environment,
    free_gpu_bytes,
    is_out_of_memory,
    release_memory,
)
from prereg.subjects.weights.draw import misses, require_finite
from prereg.subjects.weights.injection import Injector, block_at
from prereg.subjects.weights.last_streams import last_streams
from prereg.subjects.weights.logprobs import reply_logits, tree_logprobs
from prereg.subjects.weights.network import Network
from prereg.subjects.weights.packing import spared_bytes
from prereg.subjects.weights.precision import in_float32
from prereg.subjects.weights.prompts import Prompter
from prereg.subjects.weights.rehearsal import Rehearsal
from prereg.subjects.weights.replies import ReplyReader
from prereg.subjects.weights.steering import observed
from prereg.subjects.weights.tree_decoder import TreeDecoder
from prereg.subjects.weights.tree_sampler import TreeSampler
from prereg.subjects.weights.words import word_probabilities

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
        self,
        subject: Subject,
        model: Any,
        tokenizer: PreTrainedTokenizerBase,
        *,
        fast: bool = True,
        device: str = "cpu",
        sampler: SamplerVersion = SAMPLERS[1],
    ) -> None:
        self.version = sampler
        self._device = device
        self.name = subject.name
        self.pinned: dict[str, PinnedVector] = {}
        self.tokenizer = tokenizer
        self.network = Network(model)
        self.dtype = str(self.network.dtype).removeprefix("torch.")
        self.blocks = len(self.network.blocks)
        self._prompter = Prompter(tokenizer, subject, sampler)
        self._reader = ReplyReader(tokenizer, self._prompter, _listed_ends(model))
        self.end_tokens = self._reader.end_tokens
        short, long = (
            self.prompt(Wording("rehearsal", text)) for text in ("Hello.", "Why is the sea salty?")
        )
        words = tokenizer.encode("It is not so.", add_special_tokens=False)
        self._check([Transcript(long, None, words)])
        with torch.inference_mode():
            rehearsal = Rehearsal(self.network, short, long, words)
            if not rehearsal.is_causal:
                raise InputError(
                    f"Subject '{self.name}' is not a causal language model: later tokens change what it "
                    "predicts for earlier ones. Choose a model that generates text."
                )
            self.decoder, self._notes = choose_decoder(self.network, rehearsal, sampler, fast=fast)
            self._sampler, notes = choose_sampler(
                self.decoder, rehearsal, sampler, self._reader.ends, self._memory(), self.network.vocabulary
            )
        self._notes += notes
        if sampler.enforces_choices:
            self._notes += self._prompter.chat.warnings
        self.sampler_path = self.decoder.name

    def _memory(self) -> int | None:
        if self.network.device.type == "cpu":
            return CPU_BATCH_BYTES + spared_bytes(self.network.model) // 2
        return free_gpu_bytes(self.network.devices) if self.version.draw == "refilling" else None

    def prompt(self, wording: Wording) -> Prompt:
        return self._prompter.prompt(wording)

    def answer_prompt(self, wording: Wording) -> Prompt:
        """For reading an answer's first words, which in a subject that thinks follow its thought."""
        return self._prompter.prompt(wording, past_thought=True)

    def plain_text(self, text: str) -> Prompt:
        return self._prompter.plain_text(text)

    def environment(self) -> dict[str, str]:
        return describe_environment(self._device)

    def prepare_injection(
        self, subject: Subject, protocol: Protocol, streams: Streams, progress: Progress = SILENT
    ) -> tuple[Dose, Vectors]:
        return Injector(self, subject, protocol, streams, progress).as_planned()

    def sweep(
        self,
        subject: Subject,
        protocol: Protocol,
        streams: Streams,
        points: Sequence[Point],
        progress: Progress = SILENT,
    ) -> list[tuple[Dose, Vectors]]:
        injector = Injector(self, subject, protocol, streams, progress, [point.depth for point in points])
        return [
            injector.at(block_at(depth, self.blocks), strength, with_damage=True)
            for depth, strength in points
        ]

    def steering(self, dose: Dose, vector: Floats, scope: Scope) -> Steering:
        return self.steering_at(dose.block, dose.median_norm, vector, scope)

    def steering_at(self, block: int, median_norm: float, vector: Floats, scope: Scope) -> Steering:
        return Steering(block, vector, scope, median_norm if self.version.caps_injection else None)

    def word_probabilities(self, wordings: Sequence[Wording], words: Sequence[str]) -> NDArray[np.float64]:
        return word_probabilities(self, list(map(self.answer_prompt, wordings)), words)

    def last_residuals(self, wordings: Sequence[Wording]) -> Floats:
        prompts = list(map(self.prompt, wordings))
        return precise_residuals(self, prompts) if self.version.probes_precisely else self.residuals(prompts)

    @_inference()
    def sample(self, requests: Sequence[Request], sampling: Sampling, progress: Progress = SILENT) -> Sampled:
        self._check([Transcript(item.prompt) for item in requests], sampling.max_new_tokens)
        replies, notes = self._sampler.sample(requests, sampling, progress)
        remaining = iter(replies)
        completions = [
            [self._completion(request.prompt, reply) for reply in islice(remaining, len(request.streams))]
            for request in requests
        ]
        remarks = {
            self._reader.remark(request.prompt, completion.tokens)
            for request, drawn in zip(requests, completions, strict=True)
            for completion in drawn
        }
        return Sampled(completions, self._notes + notes + sorted(filter(None, remarks)))

    @_inference()
    def converse(
        self, conversations: Conversations, sampling: Sampling, progress: Progress = SILENT
    ) -> Sampled:
        if not isinstance(self._sampler, TreeSampler):
            return turn_by_turn(self, conversations, sampling, progress)
        opening, remarks = conversations.opening, set[str | None]()
        self._check([Transcript(opening.prompt)], sampling.max_new_tokens)
        prompts = [opening.prompt for _ in opening.streams]
        said: list[list[Completion]] = [[] for _ in prompts]

        def follow_up(number: int, reply: list[int]) -> Request | None:
            said[number].append(self._completion(prompts[number], reply))
            remarks.add(self._reader.remark(prompts[number], reply))
            if len(said[number]) == conversations.turns:
                return None
            request = conversations.later(number, [each.text for each in said[number]])
            self._check([Transcript(request.prompt)], sampling.max_new_tokens)
            prompts[number] = request.prompt
            return request

        notes = self._sampler.converse(opening, conversations.turns, follow_up, sampling, progress)
        by_turn = [list(turn) for turn in zip(*said, strict=True)]
        return Sampled(by_turn, self._notes + notes + sorted(filter(None, remarks)))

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
        self._check(transcripts := [Transcript(prompt, steering, tokens)])
        ((_, logits),) = reply_logits(self.network, transcripts)
        return Replayed(
            misses(logits, tokens, stream, sampling, self._sampler.noise),
            self._reader.text(prompt, tokens),
            self._reader.ending(tokens, sampling.max_new_tokens),
        )

    @_inference()
    def reply_logprobs(self, transcripts: Sequence[Transcript], progress: Progress = SILENT) -> list[Floats]:
        """The log-probability, at temperature 1, of each token of each reply."""
        self._check(transcripts)
        if isinstance(self.decoder, TreeDecoder):
            return tree_logprobs(self.decoder, transcripts, progress)
        found = {}
        for number, logits in reply_logits(self.network, transcripts):
            reply = torch.tensor(transcripts[number].reply, device=logits.device)
            found[number] = self._numpy(logits.float().log_softmax(-1).gather(1, reply[:, None])[:, 0])
            progress.advance(1)
        return [found[number] for number in range(len(transcripts))]

    @_inference()
    def residuals(
        self,
        prompts: Sequence[Prompt],
        *,
        precise: bool = False,
        blocks: int | None = None,
        progress: Progress = SILENT,
    ) -> Floats:
        """[prompts, blocks, width]: the residual stream after every block, at the prompt's last token.

        `precise` computes a 16-bit model in float32, which is slower. With `blocks`, only that many run.
        """
        self._check([Transcript(prompt) for prompt in prompts])
        blocks = blocks or self.blocks
        found = np.empty((len(prompts), blocks, self.network.config.hidden_size), dtype=np.float32)
        with in_float32(self.network) if precise else nullcontext():
            for numbers, streams in last_streams(self.network, self.decoder, prompts, blocks):
                found[numbers] = self._numpy(streams)
                progress.advance(len(numbers))
        return found

    @_inference()
    def residual_norms(self, prompt: Prompt, block: int) -> Floats:
        """The norm of the residual stream after `block`, at every token of the prompt."""
        norms = []

        def see(_block: int, stream: Tensor) -> None:
            norms.append(self._numpy(stream[0].float().norm(dim=-1)))

        self._check([Transcript(prompt)])
        with observed([self.network.blocks[block]], see):
            list(self.network.read([Transcript(prompt)], blocks=block + 1))
        return norms[0]

    def close(self) -> None:
        """Free the weights. The subject cannot be used afterwards."""
        for holder in ("network", "decoder", "_sampler"):
            vars(self).pop(holder, None)
        release_memory()

    def _completion(self, prompt: Prompt, reply: list[int]) -> Completion:
        ending = self._reader.ends(reply)
        return Completion(reply, self._reader.text(prompt, reply), "end" if ending else "length")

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
