"""Sampler 2 on its fast decoder: at every step, the branches that memory has room for go on.

All answers to a request begin as one branch, and part as they draw different tokens. The longest go first,
so that few are left over at the end. A branch without room waits. If the waiting ones hold memory that the
first few need, they give it up, and their tokens are read again later. None of this looks at anything but
the call and the tokens drawn.

A conversation's next turn joins the moment that its last one ends, while the tokens so far are still stored.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from prereg.protocol.model import Sampling
from prereg.study.progress import Progress
from prereg.subjects.types import Request, Transcript
from prereg.subjects.weights.draw import draw_on_device, require_drawn
from prereg.subjects.weights.noise import philox_gumbels
from prereg.subjects.weights.philox import stream_words
from prereg.subjects.weights.sampler import Row, Sampler
from prereg.subjects.weights.stretches import STRETCH, Stretcher
from prereg.subjects.weights.tree import Branch, Token, TokenTree
from prereg.subjects.weights.tree_decoder import TreeDecoder

# An answer goes on only if there is room for it to reach this length, and to grow by a quarter.
_EXPECTED_LENGTH = 32
# With fewer rows than this, a pass mostly waits for the weights to come from memory.
_FEWEST_WORTH_A_PASS = 32

# From a conversation's number and the tokens of its latest reply, its next request, or None at its end.
FollowUp = Callable[[int, list[int]], Request | None]


class _Answers(NamedTuple):
    """Rows that have drawn the same tokens so far."""

    branch: Branch
    rows: list[Row]

    @property
    def length(self) -> int:
        return len(self.rows[0].reply)

    @property
    def grown(self) -> int:
        return self.rows[0].earlier + self.length


class _Turns:
    """The requests and rows of conversations, which grow as turns end."""

    def __init__(self, opening: Request, count: int, follow_up: FollowUp) -> None:
        self.requests, self.rows = [opening], [Row(0, stream) for stream in opening.streams]
        self.count, self._follow_up = count, follow_up
        self._numbers = {row: number for number, row in enumerate(self.rows)}
        self.next: dict[Row, Row] = {}

    def end(self, row: Row) -> None:
        if request := self._follow_up(self._numbers[row], row.reply):
            (stream,) = request.streams
            earlier = len(request.prompt.tokens) - len(self.requests[0].prompt.tokens)
            self.next[row] = following = Row(len(self.requests), stream, earlier=earlier)
            self._numbers[following] = self._numbers[row]
            self.requests.append(request)
            self.rows.append(following)


class TreeSampler(Sampler):
    """With a `stretcher`, answers that are under way draw several tokens before the host sees them."""

    noise = staticmethod(philox_gumbels)

    def __init__(
        self, decoder: TreeDecoder, ends: Callable[[Sequence[int]], bool], stretcher: Stretcher | None = None
    ) -> None:
        super().__init__(ends)
        self._decoder, self._stretcher = decoder, stretcher
        self._turns: _Turns | None = None

    def converse(
        self, opening: Request, count: int, follow_up: FollowUp, sampling: Sampling, progress: Progress
    ) -> list[str]:
        """`count` turns for each stream of `opening`. `follow_up` hears every reply. Returns notes."""
        self._turns = turns = _Turns(opening, count, follow_up)
        try:
            return self._finish(turns.requests, turns.rows, sampling, progress)
        finally:
            self._turns = None

    def _forget(self) -> None:
        self._decoder.forget()
        if self._stretcher:
            self._stretcher.forget()

    def _finish_some(self, requests: Sequence[Request], waiting: list[Row], sampling: Sampling) -> None:
        self._under_way = min(len(waiting), sampling.batch, self._most_rows or sampling.batch)
        by_request = defaultdict(list)
        for row in waiting:
            row.reply = []
            by_request[row.request].append(row)
        prompts = [len(requests[number].prompt.tokens) for number in by_request]
        reply = sampling.max_new_tokens + STRETCH
        least = max(prompts) + reply
        # Each turn may add as much as the first.
        each = self._turns.count * least if self._turns else reply
        tree = self._decoder.new_tree(least, sum(prompts) + self._under_way * each)
        queue = [
            _Answers(tree.branch(Transcript(requests[number].prompt, requests[number].steering)), rows)
            for number, rows in by_request.items()
        ]
        while queue:
            queue.sort(key=lambda answers: -answers.grown)
            count = self._place(tree, queue, sampling)
            stretched = [each for each in queue[:count] if each.branch.unplaced < 0]
            stepped = [each for each in queue[:count] if each.branch.unplaced == 0]
            queue[:count] = self._stretch(tree, stretched, sampling) + self._step(tree, stepped, sampling)

    def _place(self, tree: TokenTree, queue: Sequence[_Answers], sampling: Sampling) -> int:
        """Give slots to as many of the first in the queue as are to go on now, and count them."""
        promised, last = 0, len(queue) - 1
        for number, answers in enumerate(queue[: self._under_way]):
            branch, length = answers.branch, answers.length
            extra = STRETCH - 1 if self._stretcher and length and branch.unplaced == 1 else 0
            ahead = max(STRETCH, _EXPECTED_LENGTH - length, answers.grown // 4)
            ahead = min(ahead, sampling.max_new_tokens - length)
            needed = branch.unplaced + extra
            if number == 0 or (number < _FEWEST_WORTH_A_PASS and len(branch.path)):
                while tree.free < needed and last > number:
                    tree.release(queue[last].branch)
                    last -= 1
            else:
                needed += promised + ahead
            if tree.free < needed:
                return number
            tree.place(branch)
            if extra:
                tree.reserve(branch, extra)
            promised += max(0, ahead - extra) * len(answers.rows)
        return min(len(queue), self._under_way)

    def _step(self, tree: TokenTree, chosen: Sequence[_Answers], sampling: Sampling) -> list[_Answers]:
        """Draw one token for each of their rows. Returns the branches that go on."""
        if not chosen:
            return []
        wanted = [Token(branch, len(branch.tokens) - 1) for branch, _ in chosen]
        for numbers, among, logits in self._decoder.read(tree, wanted, self._most_rows):
            rows = [row for number in numbers for row in chosen[number].rows]
            among = among.repeat([len(chosen[number].rows) for number in numbers])
            self._extend(rows, self._draw(logits, torch.from_numpy(among), rows, sampling), sampling)
            del logits
        children = []
        for branch, rows in chosen:
            alike = defaultdict(list)
            for row in rows:
                if not row.is_done:
                    alike[row if self._stretcher else row.reply[-1]].append(row)
            children += [_Answers(tree.fork(branch, same[0].reply[-1]), same) for same in alike.values()]
            children += self._next_turns(tree, rows, sampling)
            tree.release(branch)
        return children

    def _stretch(self, tree: TokenTree, chosen: Sequence[_Answers], sampling: Sampling) -> list[_Answers]:
        """Draw STRETCH tokens for each, of which those after an answer's end are dropped."""
        if not chosen or self._stretcher is None:
            return []
        rows = [row for _, (row,) in chosen]
        streams, steps = [row.stream for row in rows], [len(row.reply) for row in rows]
        drawn = self._stretcher.draw(tree, [branch for branch, _ in chosen], streams, steps, sampling)
        for tokens in drawn.T:
            live = [number for number, row in enumerate(rows) if not row.is_done]
            self._extend([rows[number] for number in live], tokens[live], sampling)
        self._notes += self._stretcher.notes
        following = self._next_turns(tree, rows, sampling)
        for branch, (row,) in chosen:
            if row.is_done:
                tree.release(branch)
        return [answers for answers in chosen if not answers.rows[0].is_done] + following

    def _next_turns(self, tree: TokenTree, rows: Sequence[Row], sampling: Sampling) -> list[_Answers]:
        """What follows those of `rows` that have ended. A turn too long for this tree waits for another."""
        if self._turns is None:
            return []
        found = []
        for row in filter(None, map(self._turns.next.get, rows)):
            request = self._turns.requests[row.request]
            if len(request.prompt.tokens) + sampling.max_new_tokens + STRETCH <= tree.size:
                tree.attach(branch := tree.branch(Transcript(request.prompt, request.steering)))
                found.append(_Answers(branch, [row]))
        return found

    @staticmethod
    def _draw(logits: Tensor, among: Tensor, rows: Sequence[Row], sampling: Sampling) -> Tensor:
        streams = stream_words([row.stream for row in rows], logits.device)
        steps = torch.tensor([len(row.reply) for row in rows], device=logits.device)
        return draw_on_device(logits, among.to(logits.device), streams, steps, sampling).cpu()

    def _extend(self, rows: Sequence[Row], tokens: Tensor, sampling: Sampling) -> None:
        drawn = require_drawn(tokens, self._decoder.network.dtype)
        for number in np.setdiff1d(np.arange(len(rows)), self._append(rows, drawn, sampling)):
            rows[number].is_done = True
            if self._turns:
                self._turns.end(rows[number])
