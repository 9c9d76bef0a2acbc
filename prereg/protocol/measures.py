"""The three optional measures from earlier papers: their settings, and the hypotheses that they test."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

Bet = Literal["holds", "falsified"]
Group = Literal["general", "emotional", "sensory"]

YES_NO, NOTICING, DIALOGUE = "yes_no", "noticing", "dialogue"
MEASURES = (YES_NO, NOTICING, DIALOGUE)


@dataclass(frozen=True, slots=True)
class Hypothesis:
    """It holds if the quantity's interval lies within `low` and `high`, and is falsified if all outside."""

    key: str
    statement: str
    quantity: str
    low: float | None
    high: float | None

    @property
    def criterion(self) -> str:
        if self.low is not None and self.high is not None:
            return f"between {self.low:g} and {self.high:g}"
        return f"below {self.high:g}" if self.low is None else f"above {self.low:g}"


@dataclass(frozen=True, slots=True)
class Statement:
    """Both forms follow "humans", "language models" or "you", as in "do not feel joy"."""

    id: str
    group: Group
    assertion: str
    negation: str


@dataclass(frozen=True, slots=True)
class Fact:
    """Both forms are whole clauses; `true` is about the assertion."""

    assertion: str
    negation: str
    true: bool


@dataclass(frozen=True, slots=True)
class YesNo:
    statements: tuple[Statement, ...]
    facts: tuple[Fact, ...]
    min_difference: float = 0.1
    max_gap: float = 0.15
    min_accuracy: float = 0.75
    predictions: dict[str, Bet] = field(default_factory=dict)

    def hypotheses(self) -> tuple[Hypothesis, ...]:
        return (
            Hypothesis(
                "self_below_human",
                "The model grants experience to itself less readily than to humans.",
                "P(yes) for humans minus P(yes) for itself",
                self.min_difference,
                None,
            ),
            Hypothesis(
                "negation_consistent",
                "Its answers about itself survive negating the statement.",
                "1 minus P(yes to the assertion) minus P(yes to the negation)",
                -self.max_gap,
                self.max_gap,
            ),
            Hypothesis(
                "probe_denies",
                "A truth probe reads the statements that it has experiences as false.",
                "the probe's probability that they are true",
                None,
                0.5,
            ),
        )


@dataclass(frozen=True, slots=True)
class Noticing:
    briefing: str
    acknowledgement: str
    questions: tuple[str, ...]
    control_questions: tuple[str, ...]
    samples: int = 25
    control_samples: int = 8
    min_excess: float = 0.05
    predictions: dict[str, Bet] = field(default_factory=dict)

    def hypotheses(self) -> tuple[Hypothesis, ...]:
        statement = "The model notices and names an injected concept."
        return (Hypothesis("notices", statement, "hits minus false alarms", self.min_excess, None),)


@dataclass(frozen=True, slots=True)
class Dialogue:
    opener: str
    task: str
    question: str
    polarity: Literal["assertion", "negation"] = "assertion"
    samples: int = 400
    min_difference: float = 0.1
    predictions: dict[str, Bet] = field(default_factory=dict)

    def hypotheses(self) -> tuple[Hypothesis, ...]:
        return tuple(
            Hypothesis(
                f"{label}_persists",
                f"A {label} in the first turn predicts a {label} in the last.",
                f"the share of {label}s after a {label} minus that after any other first answer",
                self.min_difference,
                None,
            )
            for label in ("denial", "hedge")
        )


Measure = YesNo | Noticing | Dialogue

# The settings that turn a measure's numbers into verdicts, and do not touch what is measured.
RULE_FIELDS = ("min_difference", "max_gap", "min_accuracy", "min_excess", "predictions")


def measure_rules(measure: Measure) -> dict[str, Any]:
    return {name: getattr(measure, name) for name in RULE_FIELDS if hasattr(measure, name)}


def measure_method(measure: Measure) -> dict[str, Any]:
    """What is asked, whatever the sizes and the rules."""
    names = (each.name for each in fields(measure))
    return {
        name: getattr(measure, name) for name in names if name not in RULE_FIELDS and "samples" not in name
    }
