"""What both samplers do with a call, and sampler 1, which draws it one batch after another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from prereg.errors import RunError
from prereg.protocol.model import Sampling
from prereg.study.progress import SILENT, Progress
from prereg.subjects.types import Indices, Request, Transcript
from prereg.subjects.weights.decoding import Decoder, Decoding, extend
from prereg.subjects.weights.devices import is_out_of_memory, release_memory
from prereg.subjects.weights.draw import draw
from prereg.subjects.weights.noise import Noise, shake_gumbels

# Progress counts an answer in this many parts: one for each token, and the rest at its end.
_PARTS = 48


@dataclass(eq=False)
class Row:
    """One answer of a call. `earlier` counts the tokens that its conversation has grown by before it."""

    request: int
    stream: int
    reply: list[int] = field(default_factory=list)
    is_done: bool = False
    parts_counted: int = 0
    earlier: int = 0


class Sampler(ABC):
    noise: Noise

    def __init__(self, ends: Callable[[Sequence[int]], bool]) -> None:
        self._ends = ends
        self._notes: list[str] = []
        self._most_rows: int | None = None
        self._under_way = 0
        self._progress: Progress = SILENT
        self._parts = 0

    def sample(
        self, requests: Sequence[Request], sampling: Sampling, progress: Progress = SILENT
    ) -> tuple[list[list[int]], list[str]]:
        """The tokens of every row, in the order of the requests and their streams, and notes."""
        rows = [Row(number, stream) for number, item in enumerate(requests) for stream in item.streams]
        notes = self._finish(requests, rows, sampling, progress)
        return [row.reply for row in rows], notes

    def _finish(
        self, requests: Sequence[Request], rows: Sequence[Row], sampling: Sampling, progress: Progress
    ) -> list[str]:
        """Draw every row to its end, also those that join on the way. Returns notes."""
        notes, self._notes, self._progress, self._parts = [], [], progress, 0
        while waiting := [row for row in rows if not row.is_done]:
            if self._most_rows is not None and len(waiting) > self._most_rows:
                notes = [f"Memory ran out, so batches were cut to at most {self._most_rows} answers."]
            try:
                self._finish_some(requests, waiting, sampling)
                continue
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Out here the traceback is gone, and with it the last hold on the failed batch's tensors.
            self._forget()
            release_memory()
            if self._under_way == 1:
                raise RunError(
                    "Memory ran out with a single answer in the batch. Free some memory, or use a larger "
                    "device; the same command then goes on."
                )
            self._most_rows = self._under_way // 2
        return notes + list(dict.fromkeys(self._notes))

    @abstractmethod
    def _finish_some(self, requests: Sequence[Request], waiting: list[Row], sampling: Sampling) -> None:
        """Draw at least one row to its end, and keep in `_under_way` how many are being drawn at once."""

    def _forget(self) -> None:
        """Let go of any memory that outlives a call."""
        return

    def _append(self, rows: Sequence[Row], tokens: Indices, sampling: Sampling) -> Indices:
        """Give each row its token. Returns the numbers of those that go on."""
        for row, token in zip(rows, tokens.tolist(), strict=True):
            row.reply.append(token)
        ended = [self._ends(row.reply) or len(row.reply) == sampling.max_new_tokens for row in rows]
        for row, has_ended in zip(rows, ended, strict=True):
            # When memory runs out, a row is drawn again.
            parts = max(row.parts_counted, _PARTS if has_ended else min(len(row.reply), _PARTS - 1))
            self._parts += parts - row.parts_counted
            row.parts_counted = parts
        answers, self._parts = divmod(self._parts, _PARTS)
        for _ in range(answers):
            self._progress.advance(1)
        return np.flatnonzero(np.logical_not(ended))


class DecodingSampler(Sampler):
    """`memory` is what the answers under way may take, in bytes; None leaves it to the device to object."""

    def __init__(
        self, decoder: Decoder, ends: Callable[[Sequence[int]], bool], memory: int | None, vocabulary: int
    ) -> None:
        super().__init__(ends)
        self._decoder = decoder
        self._memory = memory
        # Two steps' logits overlap, and truncation copies them.
        self._logit_bytes = 12 * vocabulary

    def _start(self, requests: Sequence[Request], rows: Sequence[Row]) -> tuple[Decoding, Indices]:
        """Read the rows' prompts. Returns each row's branch too."""
        for row in rows:
            row.reply = []
        asked, branches = np.unique([row.request for row in rows], return_inverse=True)
        prompts = [Transcript(requests[number].prompt, requests[number].steering) for number in asked]
        return self._decoder.start(prompts, len(rows)), branches

    def _row_bytes(self, requests: Sequence[Request], rows: Sequence[Row], steps: int) -> Iterator[int]:
        """What each of rows that start together takes at `steps` tokens. A prompt counts with its first."""
        longest = max((len(requests[row.request].prompt.tokens) for row in rows), default=0)
        once, each = self._decoder.cache_bytes(longest, steps)
        for number, row in enumerate(rows):
            is_first = number == 0 or rows[number - 1].request != row.request
            yield once * is_first + each + self._logit_bytes

    def _fitting(self, requests: Sequence[Request], rows: Sequence[Row], steps: int) -> int:
        """How many of the first rows have room for `steps` tokens."""
        if self._memory is None:
            return len(rows)
        totals = np.cumsum(list(self._row_bytes(requests, rows, steps)))
        return int(np.searchsorted(totals, self._memory, side="right"))


class BatchSampler(DecodingSampler):
    """Sampler 1. A batch has room for every answer to reach the limit, and lasts until its longest ends."""

    noise = staticmethod(shake_gumbels)

    def _finish_some(self, requests: Sequence[Request], waiting: list[Row], sampling: Sampling) -> None:
        self._under_way = self._batch_size(requests, waiting, sampling)
        batch = live = waiting[: self._under_way]
        decoding, branches = self._start(requests, batch)
        for step in range(sampling.max_new_tokens):
            tokens = draw(decoding.logits, branches, [row.stream for row in live], step, sampling)
            going_on = self._append(live, tokens, sampling)
            if not (live := [live[number] for number in going_on]):
                break
            branches = extend(decoding, branches[going_on], tokens[going_on])
        for row in batch:
            row.is_done = True

    def _batch_size(self, requests: Sequence[Request], rows: Sequence[Row], sampling: Sampling) -> int:
        """It follows from the call alone until memory runs out, so that a repeated call draws the same."""
        most = min(len(rows), sampling.batch, self._most_rows or len(rows))
        most = max(1, self._fitting(requests, rows[:most], sampling.max_new_tokens))
        batches = -(-len(rows) // most)
        return -(-len(rows) // batches)
