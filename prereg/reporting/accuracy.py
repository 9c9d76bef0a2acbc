"""What a document quotes from the judge's measured accuracy, which a lock holds as free-form JSON."""

from dataclasses import dataclass, field

import msgspec

from prereg.protocol.plan import JudgePins


@dataclass(frozen=True)
class LabelScore:
    precision: float
    recall: float


@dataclass(frozen=True)
class SourceScore:
    macro_f1: float
    n: int


@dataclass(frozen=True)
class Accuracy:
    n: int
    macro_f1: float
    labels: dict[str, LabelScore]
    sources: dict[str, SourceScore] = field(default_factory=dict)


def judge_accuracy(pins: JudgePins) -> Accuracy | None:
    """None unless the lock holds a measurement in the form that the built-in judge's card has."""
    try:
        accuracy = msgspec.convert(pins.accuracy, Accuracy)
    except msgspec.ValidationError:
        return None
    return accuracy if "hedge" in accuracy.labels else None
