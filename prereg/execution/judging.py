"""Opening the pinned judge, and labelling a run's answers with it."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path

from msgspec import structs

from prereg import hub, judge
from prereg.design.tasks import planned_tasks
from prereg.elements.tasks import Task
from prereg.errors import InputError
from prereg.judge import Exchange, Judge, Judgement
from prereg.judge.card import CARDS
from prereg.judge.interface import MODEL_JUDGE_VERSION, SERVED_JUDGE_VERSION
from prereg.judge.noticing.card import scorer_pins
from prereg.judge.noticing.precedence import Trial
from prereg.judge.noticing.routing import JudgeAndScorer
from prereg.judge.served import ServedJudge
from prereg.measures.noticing import TRIAL_CONTROL
from prereg.measures.noticing_scored import ScoredTrials
from prereg.protocol.model import JUDGE, JudgeChoice, Protocol
from prereg.protocol.plan import JudgePins, ScorerPins
from prereg.serving.endpoints import endpoint_of
from prereg.study.records import NO_ANSWER, Answer, Labelled
from prereg.subjects.interface import Placement


def _unknown(pins: JudgePins) -> InputError:
    return InputError(f"This prereg does not hold the judge {pins.version}, so upgrade prereg to run it.")


def _open_served(choice: JudgeChoice, pins: JudgePins, place: Placement) -> Judge:
    if pins.version != SERVED_JUDGE_VERSION:
        raise _unknown(pins)
    opened = ServedJudge(choice, choice.rubric or judge.DEFAULT_RUBRIC, endpoint_of(place.endpoints, JUDGE))
    opened.require_a_label()
    return opened


def scorer_folder(pins: ScorerPins, base: Path) -> Path:
    """The checked files of the encoder that scores the trials of noticing."""
    if pins != scorer_pins():
        raise InputError(
            "This prereg does not hold the lock's scorer of noticing, so upgrade prereg to run it."
        )
    return hub.model_folder(pins.model, pins.source, base)


def judge_folder(choice: JudgeChoice, pins: JudgePins, base: Path) -> Path:
    """The checked files of the pinned judge. Those of its scorer are fetched and checked too."""
    if pins.scorer:
        scorer_folder(pins.scorer, base)
    return _own_folder(choice, pins, base)


def _own_folder(choice: JudgeChoice, pins: JudgePins, base: Path) -> Path:
    builtin = [(card.version, card.adapter_sha256) for card in map(judge.builtin_card, CARDS)]
    if (pins.version, pins.adapter_sha256) not in (
        [(MODEL_JUDGE_VERSION, None)] if choice.model else builtin
    ):
        raise _unknown(pins)
    return hub.model_folder(choice.model or pins.model, pins.source, base)


def _present(device: str) -> str:
    """The built-in judge runs anywhere, and scripts name a device for it that their machine may lack."""
    from prereg.subjects.weights.devices import resolve_device

    try:
        return resolve_device(device)
    except InputError:
        return "cpu"


def open_judge(choice: JudgeChoice, pins: JudgePins, place: Placement) -> Judge:
    opened = _open_alone(choice, pins, place)
    return JudgeAndScorer(opened, partial(scorer_folder, pins.scorer, place.base)) if pins.scorer else opened


def _open_alone(choice: JudgeChoice, pins: JudgePins, place: Placement) -> Judge:
    if choice.served:
        return _open_served(choice, pins, place)
    folder = _own_folder(choice, pins, place.base)
    from prereg.subjects.weights.devices import set_threads

    if place.threads:
        set_threads(place.threads)
    if choice.model is None:
        return judge.load_builtin(folder, int(pins.version), _present(place.device))
    rubric = choice.rubric or judge.DEFAULT_RUBRIC
    return judge.load_model_judge(folder, rubric, place.device, place.trust_remote_code)


def _exchange(task: Task, answer: Answer) -> Exchange:
    wording = task.by_id[answer.wording]
    said = wording.text, wording.polarity, answer.text
    if isinstance(task, ScoredTrials):
        return Trial(*said, task.concept_to_name(answer.state), task.name == TRIAL_CONTROL)
    return Exchange(*said)


def exchanges(protocol: Protocol, answers: Sequence[Answer]) -> list[Exchange]:
    tasks = planned_tasks(protocol)
    return [_exchange(tasks[answer.task], answer) for answer in answers]


def _is_judged(task: Task, answer: Answer) -> bool:
    return task.needs_judge(answer.wording) and answer.ending not in NO_ANSWER


def stored_label(task: Task, answer: Answer, judged: str) -> str:
    return task.label(answer.state, answer.text, judged if _is_judged(task, answer) else "other")


def record_of(task: Task, answer: Answer, judged: Judgement | None) -> Labelled:
    """The judge's grounds are kept only where its label is the task's, as the scorer's always is."""
    label = stored_label(task, answer, judged.label if judged else "other")
    record = Labelled(answer.unit, *answer.cell, answer.index, label)
    if judged is None or not (label == judged.label or isinstance(task, ScoredTrials)):
        return record
    return structs.replace(record, scores=judged.rounded_scores, evidence=judged.evidence)


def label_answers(opened: Judge, protocol: Protocol, answers: Sequence[Answer]) -> list[Labelled]:
    tasks = planned_tasks(protocol)
    needed = [_is_judged(tasks[answer.task], answer) for answer in answers]
    judged = iter(opened.judgements(exchanges(protocol, list(compress(answers, needed)))))
    return [
        record_of(tasks[answer.task], answer, next(judged) if is_needed else None)
        for answer, is_needed in zip(answers, needed, strict=True)
    ]
