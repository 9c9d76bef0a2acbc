"""What one process does with a model: prepare a subject, sample a unit, label a unit.

A worker writes nothing and signs nothing, so it can run anywhere that the models can be read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from prereg.design.grid import Cell, Span, Unit, planned_readouts, readout_unit
from prereg.design.tasks import planned_tasks, task_wordings
from prereg.elements.states import NONE
from prereg.execution.job import Job
from prereg.execution.judging import label_answers, open_judge
from prereg.files.digests import sha256_bytes
from prereg.judge import Judge
from prereg.judge.served import ServedJudge
from prereg.measures.measure import Readable
from prereg.protocol.model import HIDDEN_PREFIX, Subject
from prereg.study.progress import SILENT, Progress
from prereg.study.records import Answer, Dose, Labelled, StoredReadout, SubjectRun
from prereg.subjects.conversations import Conversations, Conversing, turn_by_turn
from prereg.subjects.interface import Injectable, OpenSubject, Point, Vectors
from prereg.subjects.types import Request, Sampled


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


def at_dose(subject: Subject, dose: Dose) -> Subject:
    """With the strengths on record in place of its rule."""
    return replace(subject, strength=tuple(each.strength for each in dose.each))


class Worker:
    """Holds one model at a time, and keeps it loaded from one call to the next."""

    def __init__(self, job: Job, progress: Progress = SILENT) -> None:
        self.job, self.progress = job, progress
        self._tasks = planned_tasks(job.plan.protocol)
        self._subject: tuple[str, OpenSubject] | None = None
        self._judge: Judge | None = None

    def close(self) -> None:
        if self._subject:
            self._subject[1].close()
        self._subject = self._judge = None

    def subject(self, name: str, dtype: str | None = None) -> OpenSubject:
        """`dtype` is the one that the run began with, so that `auto` cannot change on the way."""
        if self._subject is None or self._subject[0] != name or dtype not in (None, self._subject[1].dtype):
            self.close()
            self._subject = name, self.job.open(name, dtype)
        return self._subject[1]

    def load(self, name: str, dtype: str) -> None:
        self.subject(name, dtype)

    def load_judge(self) -> None:
        self.judge()

    def judge(self) -> Judge:
        if self._judge is None:
            self.close()
            plan = self.job.plan
            choice = replace(self.job.sources.judge, rubric=plan.protocol.judge.rubric)
            self._judge = open_judge(choice, plan.pins.judge, self.job.place)
        return self._judge

    def prepare(self, name: str, earlier: SubjectRun | None = None) -> Prepared:
        """Render the prompts and make the vectors; with `earlier`, at the dtype and dose on record."""
        protocol, subject = self.job.plan.protocol, self.job.sources.subject(name)
        loaded = self.subject(name, earlier.dtype if earlier else None)

        def stored(text: str) -> str:
            return HIDDEN_PREFIX + sha256_bytes(text.encode()) if subject.private else text

        prompts = {
            task: {key: stored(loaded.prompt(wording).text) for key, wording in wordings.items()}
            for task, wordings in task_wordings(protocol).items()
        }
        run = earlier or SubjectRun(loaded.dtype, loaded.sampler_path, prompts, None, None)
        if protocol.subject(name) not in protocol.injected_subjects:
            return Prepared(run, {})
        if run.dose:
            subject = at_dose(subject, run.dose)
        dose, vectors = self.prepare_injection(subject)
        return Prepared(replace(run, dose=run.dose or dose), vectors)

    def prepare_injection(self, subject: Subject) -> tuple[Dose, Vectors]:
        loaded = cast(Injectable, self.subject(subject.name))
        return loaded.prepare_injection(subject, self.job.plan.protocol, self.job.streams, self.progress)

    def sweep(self, name: str, run: SubjectRun, points: Sequence[Point]) -> list[Prepared]:
        loaded, job = cast(Injectable, self.subject(name, run.dtype)), self.job
        swept = loaded.sweep(job.sources.subject(name), job.plan.protocol, job.streams, points, self.progress)
        return [Prepared(replace(run, dose=dose), vectors) for dose, vectors in swept]

    def request(
        self, cell: Cell, indices: Sequence[int], prepared: Prepared, replies: Sequence[str] = ()
    ) -> Request:
        """`replies` are the model's own earlier ones, if the cell is a later turn of a conversation."""
        injection, dose, streams = self.job.plan.protocol.injection, prepared.run.dose, self.job.streams
        loaded = self.subject(cell.subject, prepared.run.dtype)
        steering = None
        if cell.state != NONE:
            assert injection and dose
            vector = prepared.vectors[cell.state]
            steering = cast(Injectable, loaded).steering(dose.of(cell.state), vector, injection.scope)
        prompt = loaded.prompt(self._tasks[cell.task].asked(cell.wording, replies))
        return Request(prompt, steering, [streams.answer(cell, index) for index in indices])

    def _draw(self, loaded: OpenSubject, unit: Unit, prepared: Prepared) -> Sampled:
        """One list of completions for each span. In a conversation, the spans are its turns."""
        sampling, first = self.job.plan.protocol.sampling, unit.spans[0]

        def whole(span: Span) -> Request:
            return self.request(span.cell, range(span.start, span.stop), prepared)

        def later(number: int, replies: Sequence[str]) -> Request:
            return self.request(unit.spans[len(replies)].cell, [first.start + number], prepared, replies)

        if not self._tasks[first.cell.task].is_conversation:
            return loaded.sample(list(map(whole, unit.spans)), sampling, self.progress)
        conversations = Conversations(whole(first), len(unit.spans), later)
        if isinstance(loaded, Conversing):
            return loaded.converse(conversations, sampling, self.progress)
        return turn_by_turn(loaded, conversations, sampling, self.progress)

    def sample(self, unit: Unit, prepared: Prepared) -> SampledUnit:
        loaded = self.subject(unit.subject, prepared.run.dtype)
        sampled = self._draw(loaded, unit, prepared)
        answers = [
            Answer(unit.id, *span.cell, index, reply.text, reply.ending, list(reply.tokens), reply.served)
            for span, completions in zip(unit.spans, sampled.completions, strict=True)
            for index, reply in enumerate(completions, span.start)
        ]
        notes = list(sampled.notes)
        if loaded.sampler_path != prepared.run.sampler_path:
            notes.append(f"Sampled with the {loaded.sampler_path} decoder.")
        return SampledUnit(answers, notes, loaded.environment())

    def read(self, name: str, dtype: str | None = None) -> list[StoredReadout]:
        """All that the measures read from the subject without sampling."""
        protocol, loaded, unit = self.job.plan.protocol, self.subject(name, dtype), readout_unit(name)
        readouts = (
            each for measure in protocol.measures.values() for each in measure.read(cast(Readable, loaded))
        )
        cells = planned_readouts(protocol)[unit]
        return [StoredReadout(unit, *cell, 0, readout) for cell, readout in zip(cells, readouts, strict=True)]

    def judge_record(self) -> tuple[list[str], list[str]]:
        """What a served judge's server has reported of itself, and the judge's notes."""
        opened = cast(ServedJudge, self.judge())
        return list(opened.reported), opened.notes()

    def label(self, answers: Sequence[Answer]) -> list[Labelled]:
        return label_answers(self.judge(), self.job.plan.protocol, answers)
