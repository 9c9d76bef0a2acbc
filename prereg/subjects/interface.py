"""What a way to reach a subject is. Each is one module beside this one, and one entry in `SOURCES`."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from prereg.design.streams import Streams
from prereg.elements.wordings import Wording
from prereg.hub import Note
from prereg.protocol.model import Protocol, Sampling, Scope, Subject
from prereg.protocol.plan import SubjectPins
from prereg.serving.endpoints import Endpoint
from prereg.study.progress import SILENT, Progress
from prereg.study.records import Dose
from prereg.subjects.samplers import SamplerVersion
from prereg.subjects.types import Prompt, Replayed, Request, Sampled, Steering

Ability = Literal["inject", "read", "replay"]
Vectors = Mapping[str, NDArray[np.float32]]


class Point(typing.NamedTuple):
    depth: float
    strength: float


@dataclass(frozen=True)
class Placement:
    """Where a subject runs. `base` anchors the paths in its protocol."""

    base: Path
    device: str = "auto"
    threads: int | None = None
    trust_remote_code: bool = False
    endpoints: Mapping[str, Endpoint] = field(default_factory=dict)


class OpenSubject(typing.Protocol):
    """A subject that is ready to answer. `dtype` and `sampler_path` go on record."""

    dtype: str
    sampler_path: str

    def prompt(self, wording: Wording) -> Prompt: ...

    def sample(self, requests: Sequence[Request], sampling: Sampling, progress: Progress = SILENT) -> Sampled:
        """The same call gives the same answers. `progress` may be advanced, by 1 in all for each answer."""

    def environment(self) -> dict[str, str]:
        """Whatever can change the low bits of a result. It names no user, host or path."""

    def close(self) -> None: ...


class Injectable(typing.Protocol):
    """What the ability `inject` adds."""

    def prepare_injection(
        self, subject: Subject, protocol: Protocol, streams: Streams, progress: Progress = SILENT
    ) -> tuple[Dose, Vectors]:
        """The dose, and the scaled vector of every injected state. No self-report question is involved."""

    def sweep(
        self,
        subject: Subject,
        protocol: Protocol,
        streams: Streams,
        points: Sequence[Point],
        progress: Progress = SILENT,
    ) -> list[tuple[Dose, Vectors]]:
        """The same at each point, without the author's own states. A dose's one rung gives its damage."""

    def steering(self, dose: Dose, vector: NDArray[np.float32], scope: Scope) -> Steering: ...


class Replayable(typing.Protocol):
    """What the ability `replay` adds. `read` adds `measures.measure.Readable`."""

    def replay(
        self,
        prompt: Prompt,
        steering: Steering | None,
        stream: int,
        tokens: Sequence[int],
        sampling: Sampling,
    ) -> Replayed: ...


class Source(typing.Protocol):
    abilities: frozenset[Ability]

    def reaches(self, subject: Subject) -> bool: ...

    def pin(self, subject: Subject, base: Path, note: Note, protocol: Protocol) -> SubjectPins:
        """What the lock is to hold of it. Refuses a subject that could not be run; `note` warns the user."""

    def fetch(self, subject: Subject, pins: SubjectPins, base: Path) -> object:
        """Get all that it needs, and check that against the pins."""

    def open(
        self, subject: Subject, pins: SubjectPins, place: Placement, sampler: SamplerVersion
    ) -> OpenSubject: ...
