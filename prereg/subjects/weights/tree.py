"""The tokens that a model has read, each kept once however many texts begin with it.

A token's keys and values have a *slot* in the store of every block. This file only keeps the books.
"""

import heapq
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from prereg.subjects.types import Indices, Steering, Transcript

# The first slots stay zero, and pad a text. The next takes what an idle row of a batch writes.
BLANK_SLOTS = 16
IDLE_SLOT = BLANK_SLOTS
FIRST_SLOT = IDLE_SLOT + 1
_NO_SLOTS = np.zeros(0, dtype=np.int64)


@dataclass(eq=False)
class Branch:
    """A prompt with the reply so far. `path` holds the slots of its first tokens."""

    tokens: list[int]
    steering: Steering | None
    steered: range
    path: Indices

    @property
    def unplaced(self) -> int:
        return len(self.tokens) - len(self.path)


class Token(NamedTuple):
    branch: Branch
    position: int

    @property
    def slot(self) -> int:
        return int(self.branch.path[self.position])

    @property
    def steering(self) -> Steering | None:
        return self.branch.steering if self.position in self.branch.steered else None


# The slot before a token, the token, and what is added to it.
_Key = tuple[int, int, Steering | None]


class TokenTree:
    """`free` counts the slots that are left. `unread` has, by slot, the tokens that wait for the model."""

    def __init__(self, slots: int) -> None:
        self.size = self.free = slots
        self.unread: dict[int, Token] = {}
        self._holders = np.zeros(FIRST_SLOT + slots, dtype=np.int32)
        # The lowest go first, so that memory which is not needed is never touched.
        self._returned: list[int] = []
        self._untouched = FIRST_SLOT
        self._slots: dict[_Key, int] = {}
        self._keys: dict[int, _Key] = {}
        self._steerings: dict[tuple[int, float | None, bytes], Steering] = {}

    def branch(self, transcript: Transcript) -> Branch:
        steering, prompt, steered = transcript.steering, transcript.prompt, range(0)
        if steering:
            steered = range(steering.start(prompt), 2**62 if steering.covers_reply else len(prompt.tokens))
            alike = steering.block, steering.cap, steering.vector.tobytes()
            steering = self._steerings.setdefault(alike, steering)
        return Branch(list(transcript.tokens), steering, steered, _NO_SLOTS)

    def place(self, branch: Branch) -> None:
        """Give all its tokens slots, which takes at most `branch.unplaced` free ones."""
        slots, slot = [], int(branch.path[-1]) if len(branch.path) else -1
        for position in range(len(branch.path), len(branch.tokens)):
            token = Token(branch, position)
            key = slot, branch.tokens[position], token.steering
            if key not in self._slots:
                self._slots[key] = new = self._take()
                self._keys[new], self.unread[new] = key, token
            slots.append(slot := self._slots[key])
        self._hold(branch, slots)

    def attach(self, branch: Branch) -> None:
        """Hold the slots that its first tokens have already, which takes no free one."""
        slots = [-1]
        for position, token in enumerate(branch.tokens[:-1]):
            if (slot := self._slots.get((slots[-1], token, Token(branch, position).steering))) is None:
                break
            slots.append(slot)
        self._hold(branch, slots[1:])

    def reserve(self, branch: Branch, count: int) -> None:
        """Give it slots of its own for tokens that are not drawn yet."""
        self._hold(branch, [self._take() for _ in range(count)])

    def fork(self, branch: Branch, token: int) -> Branch:
        self._holders[branch.path] += 1
        return replace(branch, tokens=[*branch.tokens, token])

    def release(self, branch: Branch) -> None:
        """The branch keeps its tokens, and may be placed and read again."""
        path, branch.path = branch.path, _NO_SLOTS
        self._holders[path] -= 1
        for slot in path[self._holders[path] == 0].tolist():
            if key := self._keys.pop(slot, None):
                del self._slots[key]
            heapq.heappush(self._returned, slot)
            self.free += 1

    def _take(self) -> int:
        assert self.free > 0
        self.free -= 1
        if self._returned:
            return heapq.heappop(self._returned)
        self._untouched += 1
        return self._untouched - 1

    def _hold(self, branch: Branch, slots: list[int]) -> None:
        self._holders[slots] += 1
        branch.path = np.concatenate([branch.path, np.array(slots, dtype=np.int64)])
