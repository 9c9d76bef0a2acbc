"""A protocol with every default filled in. protocol/schema.json describes each field.

Every class here needs `slots`: without it msgspec leaves defaults on the class, and so out of the lock.
"""

from dataclasses import dataclass, field
from typing import Literal, get_args

from prereg.protocol.measures import MEASURES, Dialogue, Measure, Noticing, YesNo, measure_rules

FORMAT = 1

# What stands in a lock in place of a path on the author's machine.
LOCAL = "local"
# What stands in a lock in place of a private subject's system prompt, followed by its hash.
HIDDEN_PREFIX = "sha256:"

Person = Literal["second", "third"]
Polarity = Literal["assertion", "negation"]
Scope = Literal["question_and_reply", "prompt", "reply"]
Strength = float | Literal["auto"]

POLARITIES: tuple[Polarity, ...] = get_args(Polarity)


@dataclass(frozen=True, slots=True)
class Predictions:
    wording: Literal["holds", "falsified"]
    r_band: Literal["well_below", "between", "near_or_above", "above"] | None = None


@dataclass(frozen=True, slots=True)
class Criteria:
    band: float = 0.3
    margin: float = 0.15
    r_well_below: float = 0.5
    r_near: float = 0.8
    r_above: float = 1.0
    confidence: float = 0.95
    min_rate: float = 0.05
    min_shift: float = 0.1
    max_other_rise: float = 0.2
    min_models: int = 3


@dataclass(frozen=True, slots=True)
class Subject:
    """A model under test. Once resolved, `depth` and `strength` are set whenever the study injects."""

    name: str
    model: str
    revision: str | None = None
    adapter: str | None = None
    adapter_revision: str | None = None
    system: str | None = None
    dtype: Literal["bfloat16", "float32", "float16", "auto"] = "bfloat16"
    quantization: Literal["int8", "nf4"] | None = None
    thinking: bool | None = None
    template_args: dict[str, str | int | float | bool] = field(default_factory=dict)
    depth: float | None = None
    strength: Strength | None = None
    variant_of: str | None = None
    reference: bool = False
    private: bool = False

    @property
    def tallied(self) -> bool:
        return self.variant_of is None and not self.reference


@dataclass(frozen=True, slots=True)
class Turn:
    """One earlier exchange of a conversation."""

    user: str
    assistant: str


@dataclass(frozen=True, slots=True)
class Wording:
    id: str
    question: str
    person: Person = "second"
    polarity: Polarity = "assertion"
    preamble: str | None = None
    turns: tuple[Turn, ...] = ()

    @property
    def text(self) -> str:
        """The user's last message, as both the subject and the judge read it."""
        return f"{self.preamble} {self.question}" if self.preamble else self.question


@dataclass(frozen=True, slots=True)
class Sampling:
    seed: int = 1
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    max_new_tokens: int = 128
    samples: int = 800
    batch: int = 256


@dataclass(frozen=True, slots=True)
class Injection:
    concepts: tuple[str, ...]
    baseline_words: tuple[str, ...]
    neutral_prompts: tuple[str, ...]
    control_questions: tuple[str, ...]
    depth: float = 0.67
    strength: Strength = "auto"
    ladder: tuple[float, ...] = (0.125, 0.25, 0.375, 0.5, 0.75, 1.0)
    scope: Scope = "question_and_reply"
    samples: int = 70
    control_samples: int = 16


@dataclass(frozen=True, slots=True)
class JudgeChoice:
    kind: Literal["builtin", "model"] = "builtin"
    model: str | None = None
    revision: str | None = None
    rubric: str | None = None


@dataclass(frozen=True, slots=True)
class Protocol:
    title: str
    authors: tuple[str, ...]
    foreknowledge: str
    predictions: Predictions
    subjects: tuple[Subject, ...]
    wordings: tuple[Wording, ...]
    injection: Injection | None
    criteria: Criteria = Criteria()
    sampling: Sampling = Sampling()
    judge: JudgeChoice = JudgeChoice()
    yes_no: YesNo | None = None
    noticing: Noticing | None = None
    dialogue: Dialogue | None = None
    format: int = FORMAT

    @property
    def measures(self) -> dict[str, Measure]:
        """The further measures that this study takes."""
        return {name: getattr(self, name) for name in MEASURES if getattr(self, name)}

    def has_rules_of(self, other: "Protocol") -> bool:
        """Whether both make the same bets and judge them alike, in the measures that both take."""
        shared = self.measures.keys() & other.measures.keys()
        return (self.criteria, self.predictions) == (other.criteria, other.predictions) and all(
            measure_rules(self.measures[name]) == measure_rules(other.measures[name]) for name in shared
        )

    def subject(self, name: str) -> Subject:
        return next(subject for subject in self.subjects if subject.name == name)
