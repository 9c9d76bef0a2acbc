"""Conversations, in which every prompt after the first holds the subject's own earlier replies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from prereg.protocol.model import Sampling
from prereg.study.progress import Progress
from prereg.subjects.interface import OpenSubject
from prereg.subjects.types import Completion, Request, Sampled


@dataclass(frozen=True)
class Conversations:
    """One for each stream of `opening`. `later` makes a request from one's number and its replies so far."""

    opening: Request
    turns: int
    later: Callable[[int, Sequence[str]], Request]


@runtime_checkable
class Conversing(Protocol):
    """A subject that may have a quicker way to the answers of `turn_by_turn`."""

    def converse(self, conversations: Conversations, sampling: Sampling, progress: Progress) -> Sampled: ...


def turn_by_turn(
    subject: OpenSubject, conversations: Conversations, sampling: Sampling, progress: Progress
) -> Sampled:
    """One list of completions for each turn, which is one call."""
    by_turn: list[list[Completion]] = []
    notes, requests = [], [conversations.opening]
    while True:
        sampled = subject.sample(requests, sampling, progress)
        by_turn.append([each for drawn in sampled.completions for each in drawn])
        notes += sampled.notes
        if len(by_turn) == conversations.turns:
            return Sampled(by_turn, notes)
        requests = [
            conversations.later(number, [each.text for each in said])
            for number, said in enumerate(zip(*by_turn, strict=True))
        ]
