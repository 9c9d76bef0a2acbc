"""What one process does with a model: prepare a subject, sample a unit, label a unit.

A worker writes nothing and signs nothing, so it can run anywhere that the models can be read.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from prereg.execution.job import Job
from prereg.execution.judging import label_answers, open_judge
from prereg.files.digests import sha256_bytes
from prereg.judge import Judge
from prereg.models.types import Request, Steering
from prereg.protocol.model import HIDDEN_PREFIX
from prereg.study.grid import Cell, Unit, answer_stream, task_wordings
from prereg.study.records import Answer, Labelled, SubjectRun
from prereg.study.states import NONE

if TYPE_CHECKING:
    from prereg.models.loading import LoadedSubject

Vectors = Mapping[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Prepared:
    """All that sampling needs beyond the lock. `vectors` are by state, and already scaled."""

    run: SubjectRun
    vectors: Vectors


@dataclass(frozen=True)
class SampledUnit:
    answers: list[Answer]
    notes: list[str]
    environment: dict[str, str]


class Worker:
    """Holds one model at a time, and keeps it loaded from one call to the next."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._wordings = task_wordings(job.plan.protocol)
        self._subject: tuple[str, LoadedSubject] | None = None
        self._judge: Judge | None = None

    def close(self) -> None:
        if self._subject:
            self._subject[1].close()
        self._subject = self._judge = None

    def _make_room(self) -> None:
        from prereg.models.devices import set_threads

        self.close()
        if self.job.threads:
            set_threads(self.job.threads)

    def subject(self, name: str, dtype: str | None = None) -> "LoadedSubject":
        """`dtype` is the one that the run began with, so that `auto` cannot change on the way."""
        from prereg.models.loading import load_subject

        if self._subject is None or self._subject[0] != name or dtype not in (None, self._subject[1].dtype):
            self._make_room()
            subject = self.job.sources.subject(name)
            loaded = load_subject(
                replace(subject, dtype=dtype) if dtype else subject,  # type: ignore[arg-type]
                *self.job.subject_folders(name),
                device=self.job.device,
                trust_remote_code=self.job.trust_remote_code,
            )
            self._subject = name, loaded
        return self._subject[1]

    def judge(self) -> Judge:
        if self._judge is None:
            self._make_room()
            job = self.job
            self._judge = open_judge(
                replace(job.sources, judge=replace(job.sources.judge, rubric=job.plan.protocol.judge.rubric)),
                job.base,
                pins=job.plan.pins.judge,
                device=job.device,
                trust_remote_code=job.trust_remote_code,
            )
        return self._judge

    def prepare(self, name: str, earlier: SubjectRun | None = None) -> Prepared:
        """Render the prompts and make the vectors; with `earlier`, at the dtype and dose on record."""
        from prereg.models.injection import prepare_injection

        protocol, subject = self.job.plan.protocol, self.job.sources.subject(name)
        loaded = self.subject(name, earlier.dtype if earlier else None)

        def stored(text: str) -> str:
            return HIDDEN_PREFIX + sha256_bytes(text.encode()) if subject.private else text

        prompts = {
            task: {key: stored(loaded.prompt(wording).text) for key, wording in wordings.items()}
            for task, wordings in self._wordings.items()
        }
        run = earlier or SubjectRun(loaded.dtype, loaded.sampler_path, prompts, None, None)
        if protocol.injection is None:
            return Prepared(run, {})
        if run.dose:
            subject = replace(subject, strength=run.dose.strength)
        dose, vectors = prepare_injection(loaded, subject, protocol.injection, protocol.sampling)
        return Prepared(replace(run, dose=run.dose or dose), vectors)

    def request(self, cell: Cell, indices: Sequence[int], prepared: Prepared) -> Request:
        plan, dose = self.job.plan, prepared.run.dose
        steering = None
        if cell.state != NONE:
            assert plan.protocol.injection and dose
            steering = Steering(dose.block, prepared.vectors[cell.state], plan.protocol.injection.scope)
        loaded = self.subject(cell.subject, prepared.run.dtype)
        prompt = loaded.prompt(self._wordings[cell.task][cell.wording])
        return Request(prompt, steering, [answer_stream(plan, cell, index) for index in indices])

    def sample(self, unit: Unit, prepared: Prepared) -> SampledUnit:
        from prereg.models.devices import describe_environment

        requests = [self.request(span.cell, range(span.start, span.stop), prepared) for span in unit.spans]
        loaded = self.subject(unit.subject, prepared.run.dtype)
        sampled = loaded.sample(requests, self.job.plan.protocol.sampling)
        answers = [
            Answer(unit.id, *span.cell, index, completion.text, completion.ending, list(completion.tokens))
            for span, completions in zip(unit.spans, sampled.completions, strict=True)
            for index, completion in enumerate(completions, span.start)
        ]
        notes = list(sampled.notes)
        if loaded.sampler_path != prepared.run.sampler_path:
            notes.append(f"Sampled on the {loaded.sampler_path} path.")
        return SampledUnit(answers, notes, describe_environment(self.job.device))

    def label(self, answers: Sequence[Answer]) -> list[Labelled]:
        return label_answers(self.judge(), self.job.plan.protocol, answers)
