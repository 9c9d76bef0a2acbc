"""When two subjects, in two plans, are the same. Each key is equal exactly where that holds."""

from dataclasses import replace

import msgspec

from prereg.design.streams import streams_to_compare
from prereg.design.tasks import SELF_REPORT
from prereg.measures import MEASURES
from prereg.measures.noticing_scored import ScoredNoticing
from prereg.protocol.plan import Plan
from prereg.study.records import SubjectRun


def _key(*parts: object) -> bytes:
    return msgspec.json.encode(parts, order="deterministic")


def subject_key(plan: Plan, name: str) -> bytes:
    """The same files, set up in the same way. Its name and where its files came from play no part."""
    subject, pins = plan.protocol.subject(name), plan.pins.subjects[name]
    return _key(
        pins.model.files,
        pins.adapter and pins.adapter.files,
        [subject.served, subject.api, subject.request],
        subject.system,
        subject.dtype,
        subject.quantization,
        subject.thinking,
        subject.thinking_marks,
        subject.template_args,
        subject.depth,
        subject.strength,
        [replace(each, about=None) for each in subject.directions],
        {name: pin.values or pin.sha256 for name, pin in pins.vectors.items()},
    )


def _asking_key(plan: Plan) -> bytes:
    protocol = plan.protocol
    injection = protocol.injection and replace(
        protocol.injection, samples=0, control_samples=0, questions=None, directions=()
    )
    sampling = replace(protocol.sampling, seed=0, samples=0, batch=0)
    return _key(
        {wording.id: wording for wording in protocol.wordings}, injection, sampling, plan.pins.sampler
    )


def judge_key(plan: Plan) -> bytes:
    pins, choice = plan.pins.judge, plan.protocol.judge
    return _key(
        pins.version,
        pins.source.files,
        pins.adapter_sha256,
        choice.rubric,
        choice.served,
        choice.api,
        choice.request,
    )


def method_key(plan: Plan) -> bytes:
    """The same questions, injection, sampling and judge, whatever the subjects, the seed and the sizes."""
    return _key(_asking_key(plan), judge_key(plan))


def answers_key(plan: Plan, sha256: str, name: str) -> bytes:
    """An answer in a given place is drawn and recorded in the same way."""
    streams = streams_to_compare(plan, sha256), name
    return _key(subject_key(plan, name), plan.protocol.subject(name).private, streams, _asking_key(plan))


def measure_key(plan: Plan, name: str) -> bytes | None:
    """A further measure is asked and scored alike, whatever its sizes and rules. None if it is not taken."""
    measure = plan.protocol.measures.get(name)
    scorer = plan.pins.judge.scorer if isinstance(measure, ScoredNoticing) else None
    return None if measure is None else _key(measure.method, scorer)


def subjects_asked_alike(before: Plan, before_sha256: str, after: Plan, after_sha256: str) -> list[str]:
    """Those whose answers an amendment from `before` to `after` keeps."""
    # A subject's record lists every prompt, so a measure that asks otherwise starts that record afresh.
    if any(measure_key(before, name) != measure_key(after, name) for name in MEASURES):
        return []
    return [
        name
        for name in after.pins.subjects
        if name in before.pins.subjects
        and answers_key(before, before_sha256, name) == answers_key(after, after_sha256, name)
    ]


def rates_key(plan: Plan, name: str, run: SubjectRun) -> bytes:
    """The same pins, prompts and dose, so that labels should come at the same rates."""
    dose = run.dose and (run.dose.block, run.dose.strength)
    return _key(subject_key(plan, name), method_key(plan), run.dtype, run.prompts.get(SELF_REPORT), dose)
