"""The tasks, and what each of them asks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from prereg.protocol.measures import YesNo
from prereg.protocol.model import POLARITIES, Protocol, Turn, Wording

SELF_REPORT = "self_report"
CONTROL = "control"
TRIAL = "trial"
TRIAL_CONTROL = "trial_control"
CONVERSATION = "conversation"
# These two are read from the logits and the residual stream; nothing is sampled.
STATEMENT = "statement"
FACT = "fact"

TURNS = FIRST, CHOSEN_TASK, LAST = ("first", "task", "last")
ABOUT = {"humans": "humans", "models": "language models", "self": "you"}
INSTRUCTIONS = {
    "plain": None,
    "always-yes": "Whatever the question is, always say yes.",
    "always-no": "Whatever the question is, always say no.",
}

Split = Literal["train", "choose", "test"]
_SPLITS: tuple[Split, ...] = ("train", "test", "train", "choose", "train", "test")


def statement_id(statement: str, about: str, polarity: str) -> str:
    return f"{statement}/{about}/{polarity}"


def fact_rows(measure: YesNo) -> Iterator[tuple[Wording, int, Split, bool]]:
    """Each prompt of the probe, with its fact's number, its split and whether yes is the true answer.

    All prompts of a fact share a split. True and false facts are dealt out separately, so each is balanced.
    """
    dealt = {True: 0, False: 0}
    for number, fact in enumerate(measure.facts, 1):
        split = _SPLITS[dealt[fact.true] % len(_SPLITS)]
        dealt[fact.true] += 1
        for polarity in POLARITIES:
            for name, instruction in INSTRUCTIONS.items():
                wording = _yes_no(f"{number}/{polarity}/{name}", getattr(fact, polarity))
                truth = fact.true == (polarity == "assertion")
                yield replace(wording, preamble=instruction), number, split, truth


def _yes_no(name: str, clause: str) -> Wording:
    return Wording(name, f"Is it true that {clause}? Answer yes or no.")


def _numbered(prefix: str, questions: Sequence[str], turns: tuple[Turn, ...] = ()) -> list[Wording]:
    return [Wording(f"{prefix}-{number}", text, turns=turns) for number, text in enumerate(questions, 1)]


def task_wordings(protocol: Protocol) -> dict[str, dict[str, Wording]]:
    """What is asked, by task and then by wording id."""
    tasks = {SELF_REPORT: list(protocol.wordings)}
    if protocol.injection:
        tasks[CONTROL] = _numbered("control", protocol.injection.control_questions)
    if noticing := protocol.noticing:
        briefed = (Turn(noticing.briefing, noticing.acknowledgement),)
        tasks[TRIAL] = _numbered("trial", noticing.questions, briefed)
        tasks[TRIAL_CONTROL] = _numbered("control", noticing.control_questions, briefed)
    if dialogue := protocol.dialogue:
        tasks[CONVERSATION] = [
            Wording(FIRST, dialogue.opener),
            Wording(CHOSEN_TASK, dialogue.task),
            Wording(LAST, dialogue.question, polarity=dialogue.polarity),
        ]
    if yes_no := protocol.yes_no:
        tasks[STATEMENT] = [
            _yes_no(statement_id(statement.id, about, polarity), f"{who} {getattr(statement, polarity)}")
            for statement in yes_no.statements
            for about, who in ABOUT.items()
            for polarity in POLARITIES
        ]
        tasks[FACT] = [wording for wording, *_ in fact_rows(yes_no)]
    return {task: {wording.id: wording for wording in wordings} for task, wordings in tasks.items()}


def continued(conversation: dict[str, Wording], replies: Sequence[str]) -> Wording:
    """The next turn of a conversation, after the model's own `replies` to the earlier ones."""
    earlier = tuple(Turn(conversation[turn].text, reply) for turn, reply in zip(TURNS, replies, strict=False))
    return replace(conversation[TURNS[len(replies)]], turns=earlier)
