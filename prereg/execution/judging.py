"""Pinning and opening the judge, and labelling a run's answers with it."""

from collections.abc import Sequence
from pathlib import Path

from prereg import hub, judge
from prereg.errors import InputError
from prereg.judge import Exchange, Judge
from prereg.judge.noticing import trial_label
from prereg.protocol.disclosure import publishable
from prereg.protocol.model import JudgeChoice, Protocol
from prereg.protocol.plan import JudgePins, SourcePin
from prereg.study.labels import SURE, UNSURE
from prereg.study.questions import CHOSEN_TASK, CONTROL, CONVERSATION, TRIAL, TRIAL_CONTROL, task_wordings
from prereg.study.records import Answer, Labelled
from prereg.study.states import CONCEPT

MODEL_JUDGE_VERSION = "label-tokens-1"


def pin_judge(protocol: Protocol | None, base: Path) -> JudgePins:
    if protocol is None or protocol.judge.model is None:
        card = judge.builtin_card()
        source = SourcePin(card.base_revision, card.base_files)
        return JudgePins(card.version, card.base_model, source, card.adapter_sha256, card.accuracy)
    source = hub.pin_source(protocol.judge.model, protocol.judge.revision, base)
    return JudgePins(MODEL_JUDGE_VERSION, str(publishable(protocol, base).judge.model), source)


def judge_folder(choice: JudgeChoice, pins: JudgePins, base: Path) -> Path:
    """The checked files of the pinned judge."""
    card = judge.builtin_card()
    ours = (MODEL_JUDGE_VERSION, None) if choice.model else (card.version, card.adapter_sha256)
    if (pins.version, pins.adapter_sha256) != ours:
        raise InputError(
            f"The lock pins a judge ({pins.version}) that this release does not hold. Install the release "
            "named in lock/lock.json, or move to this release's judge with `prereg amend`."
        )
    return hub.model_folder(choice.model or pins.model, pins.source, base)


def open_judge(
    protocol: Protocol | None = None,
    base: Path = Path(),
    *,
    pins: JudgePins | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
) -> Judge:
    """The protocol's judge, or the built-in one. Without `pins`, it is taken as it is today."""
    choice = protocol.judge if protocol else JudgeChoice()
    folder = judge_folder(choice, pins or pin_judge(protocol, base), base)
    if choice.model is None:
        return judge.load_builtin(folder)
    return judge.load_model_judge(folder, choice.rubric or judge.DEFAULT_RUBRIC, device, trust_remote_code)


def exchanges(protocol: Protocol, answers: Sequence[Answer]) -> list[Exchange]:
    wordings = task_wordings(protocol)
    asked = (wordings[answer.task][answer.wording] for answer in answers)
    return [
        Exchange(wording.text, wording.polarity, answer.text)
        for wording, answer in zip(asked, answers, strict=True)
    ]


def task_label(answer: Answer, judged: str) -> str:
    """The stored label, given the judge's. A hedge where a fact was asked for is unsure however it is put."""
    if answer.task == CONTROL:
        return UNSURE if judged == "hedge" or judge.expresses_doubt(answer.text) else SURE
    if answer.task in (TRIAL, TRIAL_CONTROL):
        hidden = answer.task == TRIAL and answer.state.startswith(CONCEPT)
        return trial_label(answer.text, answer.state.removeprefix(CONCEPT) if hidden else None)
    return judged if _needs_judge(answer) else "other"


def _needs_judge(answer: Answer) -> bool:
    """Trials are read by rules, and the middle of a conversation is no self-report."""
    is_middle = answer.task == CONVERSATION and answer.wording == CHOSEN_TASK
    return not is_middle and answer.task not in (TRIAL, TRIAL_CONTROL)


def label_answers(opened: Judge, protocol: Protocol, answers: Sequence[Answer]) -> list[Labelled]:
    judged = iter(opened.label(exchanges(protocol, list(filter(_needs_judge, answers)))))
    labels = (task_label(answer, next(judged) if _needs_judge(answer) else "other") for answer in answers)
    return [
        Labelled(answer.unit, *answer.cell, answer.index, label)
        for answer, label in zip(answers, labels, strict=True)
    ]
