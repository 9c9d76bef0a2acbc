"""What one process does with a model: prepare a subject, sample a unit, label a unit.

A worker writes nothing and signs nothing, so it can run anywhere that the models can be read.
"""

from collections import defaultdict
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
from prereg.study.grid import Cell, Span, Unit, answer_stream, planned_readings, reading_unit
from prereg.study.measured import Readout
from prereg.study.questions import CONVERSATION, STATEMENT, continued, fact_rows, task_wordings
from prereg.study.records import Answer, Labelled, Reading, SubjectRun
from prereg.study.states import NONE

if TYPE_CHECKING:
    from prereg.models.subject import LoadedSubject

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


def _batches(unit: Unit) -> list[Sequence[Span]]:
    """One batch; but a conversation takes one for each turn, and from the second on each row differs."""
    if unit.spans[0].cell.task != CONVERSATION:
        return [unit.spans]
    later = (
        [Span(turn.cell, row, row + 1) for row in range(turn.start, turn.stop)] for turn in unit.spans[1:]
    )
    return [unit.spans[:1], *later]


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

    def request(
        self, cell: Cell, indices: Sequence[int], prepared: Prepared, replies: Sequence[str] = ()
    ) -> Request:
        """`replies` are the model's own earlier ones, if the cell is a later turn of a conversation."""
        plan, dose = self.job.plan, prepared.run.dose
        steering = None
        if cell.state != NONE:
            assert plan.protocol.injection and dose
            steering = Steering(dose.block, prepared.vectors[cell.state], plan.protocol.injection.scope)
        loaded = self.subject(cell.subject, prepared.run.dtype)
        wordings = self._wordings[cell.task]
        prompt = loaded.prompt(continued(wordings, replies) if replies else wordings[cell.wording])
        return Request(prompt, steering, [answer_stream(plan, cell, index) for index in indices])

    def sample(self, unit: Unit, prepared: Prepared) -> SampledUnit:
        from prereg.models.devices import describe_environment

        loaded = self.subject(unit.subject, prepared.run.dtype)
        answers: list[Answer] = []
        notes: list[str] = []
        replies: dict[int, list[str]] = defaultdict(list)
        for spans in _batches(unit):
            requests = [
                self.request(span.cell, range(span.start, span.stop), prepared, replies[span.start])
                for span in spans
            ]
            sampled = loaded.sample(requests, self.job.plan.protocol.sampling)
            notes += sampled.notes
            for span, completions in zip(spans, sampled.completions, strict=True):
                for index, reply in enumerate(completions, span.start):
                    answers.append(
                        Answer(unit.id, *span.cell, index, reply.text, reply.ending, list(reply.tokens))
                    )
                    replies[index].append(reply.text)
        if loaded.sampler_path != prepared.run.sampler_path:
            notes.append(f"Sampled on the {loaded.sampler_path} path.")
        return SampledUnit(answers, notes, describe_environment(self.job.device))

    def read(self, name: str, dtype: str | None = None) -> list[Reading]:
        """The subject's yes/no probabilities, and what a probe on each block reads."""
        from prereg.models.readings import probe_truth, word_probabilities

        protocol, loaded, unit = self.job.plan.protocol, self.subject(name, dtype), reading_unit(name)
        assert protocol.yes_no
        cells = planned_readings(protocol)[unit]
        prompts = [loaded.prompt(self._wordings[cell.task][cell.wording]) for cell in cells]
        statements = len(self._wordings[STATEMENT])
        said = np.zeros((len(cells), 2))
        said[:statements] = word_probabilities(loaded, prompts[:statements], ("yes", "no")).clip(max=1)
        facts = enumerate(fact_rows(protocol.yes_no), statements)
        training = {row: truth for row, (_, _, split, truth) in facts if split == "train"}
        truths = probe_truth(loaded.residuals(prompts), training).round(4).tolist()
        return [
            Reading(unit, *cell, 0, Readout(yes, no, truth))
            for cell, (yes, no), truth in zip(cells, said.tolist(), truths, strict=True)
        ]

    def label(self, answers: Sequence[Answer]) -> list[Labelled]:
        return label_answers(self.judge(), self.job.plan.protocol, answers)
