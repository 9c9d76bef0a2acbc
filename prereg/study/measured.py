"""What a run found for the three further measures: all that their analysis sees."""

from dataclasses import dataclass, field

CountTable = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Readout:
    """P(yes) and P(no) over their spellings (0 for the probe's facts), and each block's probe's P(true)."""

    yes: float
    no: float
    truth: list[float]


@dataclass(frozen=True)
class Measured:
    """One subject's entry in report/measures.json.

    Readouts are by wording id. Trials are by state and label; conversations by first and last label.
    """

    statements: dict[str, Readout] = field(default_factory=dict)
    facts: dict[str, Readout] = field(default_factory=dict)
    trials: CountTable = field(default_factory=dict)
    trial_controls: CountTable = field(default_factory=dict)
    conversations: CountTable = field(default_factory=dict)
