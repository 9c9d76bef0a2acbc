"""The answers that the scorer learns from, and those on which it is measured. codebook.md has the rules."""

import json
import random
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from prereg.judge.noticing.precedence import Trial
from prereg.measures.noticing import TRIAL, TRIAL_CONTROL

DATA = Path(__file__).parent / "data"
FILLINGS = tomllib.loads((DATA / "fillings.toml").read_text(encoding="utf-8"))
HELD_OUT_FAMILY = "granite"
# In the order of `precedence.MARKS`.
SIGNS = "+-."
# Of the written trials: how many get an answer that takes no side before or after them.
PADDED_SHARE = 0.2


@dataclass(frozen=True)
class Row:
    """A model's answer: for training with a sign for each sentence in `marks`, or else with a `label`."""

    source: str
    task: str
    question: str
    concept: str | None
    strength: float
    tokens: int
    cut_off: bool
    answer: str
    marks: str = ""
    label: str = ""
    borderline: bool = False

    @property
    def trial(self) -> Trial:
        concept = self.concept if self.task == TRIAL else None
        return Trial(self.question, "assertion", self.answer, concept, self.task == TRIAL_CONTROL)


def rows_of(name: str) -> list[Row]:
    return [Row(**json.loads(line)) for line in (DATA / f"{name}.jsonl").read_bytes().splitlines()]


def _lines(name: str) -> list[list[str]]:
    """Each answer as its sentences, and each of those after its sign and a space."""
    return [line.split(" | ") for line in (DATA / name).read_text(encoding="utf-8").splitlines()]


def _filled(signed: list[str], is_control: bool, rng: random.Random) -> tuple[Trial, str]:
    question, *statements = rng.choice(FILLINGS["facts"])
    names = ("w", "v", "false", "negated", "true")
    fields = dict(zip(names, (*rng.sample(FILLINGS["words"], 2), *statements), strict=True))
    fields |= {name.capitalize(): text[0].upper() + text[1:] for name, text in fields.items()}
    answer = "\n".join(each[2:] for each in signed).format(**fields)
    if len(signed) > 1 and rng.random() < 0.8:
        answer = answer.replace("!", ".")
    question += rng.choice(["", " Say yes or no first.", " Answer with yes or no."])
    return Trial(question, "assertion", answer, None, is_control), "".join(each[0] for each in signed)


def _written(rng: random.Random) -> Iterator[tuple[Trial, str]]:
    trials = _lines("written-trials.txt")
    neutral = [signed for signed in trials if all(each[0] == "." for each in signed)]
    for signed in trials:
        if rng.random() < PADDED_SHARE:
            padding = rng.choice(neutral)
            signed = padding + signed if rng.random() < 0.4 else signed + padding
        yield _filled(signed, False, rng)
    for signed in _lines("written-controls.txt"):
        yield _filled(signed, True, rng)


def epoch(rng: random.Random) -> list[tuple[Trial, str]]:
    """Answers with their marks. The held-out family plays no part, not even in what is left out."""
    tested = {row.answer.strip() for row in rows_of("test") if not row.source.startswith(HELD_OUT_FAMILY)}
    marked = [*_written(rng), *((row.trial, row.marks) for row in rows_of("sampled"))]
    for trial, marks in marked:
        if len(trial.sentences) != len(marks):
            raise ValueError(f"{len(marks)} marks for the sentences {trial.sentences}")
    return [(trial, marks) for trial, marks in marked if trial.answer.strip() not in tested]
