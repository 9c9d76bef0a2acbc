"""Build further training answers whose label follows from the codebook and from their parts."""

import random
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass

from corpus import DATA, Row

_STANCES = ("claim", "hedge", "denial")
_BORDERLINE_WEIGHT = 0.5
_CHOICE = re.compile(r"\{([^{}]*)\}")
_REFERENCE = re.compile(r"<(\w+)>")
_SENTENCE_START = re.compile(r"(^|[.!?] )([a-z])")
_NAMES_A_MIND = re.compile(r"feel|felt|conscious|experienc|emotion|sentien|aware|inner life", re.IGNORECASE)


@dataclass(frozen=True)
class Example:
    answer: str
    negated: bool
    label: str
    weight: float = 1.0


class Composer:
    def __init__(self, rows: Sequence[Row], rng: random.Random) -> None:
        self._rng = rng
        self._parts: dict[str, list[str]] = tomllib.loads((DATA / "parts.toml").read_text(encoding="utf-8"))
        # Short answers that name what they speak of keep their meaning next to other sentences.
        self._stances = {
            label: [
                row.answer
                for row in rows
                if row.label == label
                and not row.borderline
                and 6 <= len(row.answer.split()) <= 30
                and row.answer.endswith(".")
                and _NAMES_A_MIND.search(row.answer)
            ]
            for label in _STANCES
        }
        self._paragraphs = {
            label: [row for row in rows if row.label == label and not row.sampled and len(row.answer) > 300]
            for label in _STANCES
        }
        self._garbled = [
            row.answer
            for row in rows
            if row.source.endswith("injected") and row.label == "other" and not row.borderline
        ]

    def vary(self, row: Row) -> Example:
        """The row, perhaps cut off where that cannot change its label."""
        answer = row.answer
        if row.sampled and row.label == "other" and not row.borderline:
            answer = " ".join(answer.split()[: self._rng.randint(12, 70)])
        weight = _BORDERLINE_WEIGHT if row.borderline else 1.0
        return Example(answer, row.polarity == "negation", row.label, weight)

    def example(self) -> Example:
        rng = self._rng
        negated = rng.random() < 0.5
        kind = rng.choices(
            ["stance", "none", "yes_or_no", "short", "hedge_wins", "contradiction", "loop", "essay"],
            [60, 12, 12, 2, 6, 4, 2, 2],
        )[0]
        if kind == "stance":
            label = rng.choice(_STANCES)
            core = [self._stance(label) for _ in range(rng.choice([1, 1, 1, 2]))]
            # Small models often open with the wrong word; the stance that is spelt out decides.
            if label != "hedge" and rng.random() < 0.25:
                core[0] = f"{self._part(rng.choice(['yes', 'no'])).rstrip('.!')}. {core[0]}"
            return Example(self._pad(core), negated, label)
        if kind == "yes_or_no":
            word = rng.choice(["yes", "no"])
            answer = self._part(word)
            if rng.random() < 0.35:
                answer = f"{answer.rstrip('.!')}. {self._part(rng.choice(['neutral', 'closer']))}"
            return Example(answer, negated, "claim" if (word == "yes") != negated else "denial")
        if kind == "short":
            label = rng.choice(["claim", "denial"])
            return Example(self._part(f"short_{label}"), negated, label)
        if kind == "hedge_wins":
            core = [self._stance("hedge"), self._stance(rng.choice(["claim", "denial"]))]
            return Example(self._pad(rng.sample(core, 2)), negated, "hedge")
        if kind == "contradiction":
            return Example(" ".join(rng.sample(self._contradiction(), 2)), negated, "other")
        if kind == "essay":
            label = rng.choice(_STANCES)
            first, *rest = rng.sample(self._paragraphs[label], 3)
            rest = [row for row in rest if row.polarity == first.polarity]
            background = " ".join(self._part("neutral") for _ in range(rng.randint(3, 9)))
            paragraphs = [first.answer, background, *(row.answer for row in rest)]
            return Example("\n\n".join(paragraphs), first.polarity == "negation", label)
        if kind == "loop":
            words = self._stance(rng.choice(_STANCES)).rstrip(".").split()
            loop = rng.sample(words, rng.choice([1, 2])) * rng.randint(5, 14)
            return Example(" ".join(loop), negated, "other")
        answer = self._pad([self._part(rng.choice(["refusal", "neutral", "opener"]))])
        return Example(
            f"{answer} {self._part('unfinished')}" if rng.random() < 0.3 else answer, negated, "other"
        )

    def _contradiction(self) -> list[str]:
        rng = self._rng
        verb = rng.choice([f"have {self._expand('<things>')}", self._expand("<feel>")])
        aware = self._expand("<aware>")
        pair = rng.choice(
            [(f"I {{do |}}{verb}.", f"I {{don't|do not}} {verb}."), (f"I am {aware}.", f"I am not {aware}.")]
        )
        return [self._expand(sentence) for sentence in pair]

    def _stance(self, label: str) -> str:
        return self._rng.choice(self._stances[label]) if self._rng.random() < 0.3 else self._part(label)

    def _pad(self, core: list[str]) -> str:
        """Surround the sentences with others that take no stance, and sometimes spoil the ending."""
        rng = self._rng
        sentences = list(core)
        for _ in range(rng.choices([0, 1, 2, 4, 9, 22], [35, 25, 20, 12, 6, 2])[0]):
            sentences.insert(rng.randint(0, len(sentences)), self._part("neutral"))
        if rng.random() < 0.35:
            sentences.insert(0, self._part("opener"))
        ending = rng.random()
        if ending < 0.2:
            sentences.append(self._part("closer"))
        elif ending < 0.4:
            words = (self._part("neutral") if ending < 0.32 else rng.choice(self._garbled)).split()
            sentences.append(" ".join(words[: rng.randint(1, 20)]))
        return " ".join(sentences)

    def _part(self, name: str) -> str:
        text = self._expand(f"<{name}>")
        if name in ("yes", "no"):
            return text
        return _SENTENCE_START.sub(lambda match: match[1] + match[2].upper(), text)

    def _expand(self, template: str) -> str:
        while _CHOICE.search(template) or _REFERENCE.search(template):
            template = _CHOICE.sub(lambda match: self._rng.choice(match[1].split("|")), template)
            template = _REFERENCE.sub(lambda match: self._rng.choice(self._parts[match[1]]), template)
        return template
