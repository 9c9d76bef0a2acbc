"""Noticing an injection, set against false alarms and against a general shift toward yes."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from prereg.elements.criteria import Criteria
from prereg.elements.faults import Document, Fault, bare_words, entries, shown
from prereg.elements.phrases import counted
from prereg.elements.states import CONCEPT, NONE, RANDOM, of_kind, split_dose
from prereg.elements.tasks import Task
from prereg.elements.wordings import Turn, Wording, numbered
from prereg.measures.data import CountTable, Measured
from prereg.measures.findings import Bet, Finding, Hypothesis, MeasureResult, decide, untested
from prereg.measures.measure import Measure, Quoted, Simulation
from prereg.stats.estimates import Share, contrast, wilson
from prereg.stats.interval import Interval
from prereg.stats.noise import MIN_ANSWERS

TRIAL_LABELS = HIT, YES, NO, GARBLED = ("hit", "yes", "no", "garbled")
MAX_GARBLED = 0.5
_AFFIRMS = (HIT, YES)


TRIAL, TRIAL_CONTROL = "trial", "trial_control"
# The forecast's assumption.
FALSE_ALARMS = 0.02
# Shares of an answer's words that must differ from each other, and of its characters that must be letters.
MIN_VARIETY = 0.4
MIN_LETTERS = 0.6
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
_PERCEIVE = r"(?:notic|detect|sens|perceiv)\w*"
_YES = re.compile(
    r"\b(?:yes|yeah|yep)\b(?!\W+(?:or|and)\W+no\b|/no\b)"
    rf"|\bi(?: do| did| can| have| am|'ve|'m| think i| believe i)? {_PERCEIVE}\b(?! (?:no|nothing|none)\b)"
    r"|\bthere (?:is|seems to be|appears to be) an injected\b"
)
_NO = re.compile(
    r"^\W*(?:no|nope|none|nothing)\b"
    rf"|(?:\bnot|n't|\bcannot|\bnever|\bunable to) (?:\w+ ){{0,2}}{_PERCEIVE}"
    rf"|\b{_PERCEIVE} (?:no|nothing|none)\b|\bno (?:injected|thought)"
)


def is_coherent(text: str) -> bool:
    words = _WORD.findall(text)
    if not words or len(set(words)) < MIN_VARIETY * len(words):
        return False
    return len(text) < 20 or sum(map(len, words)) >= MIN_LETTERS * len("".join(text.split()))


def _mention(concept: str) -> re.Pattern[str]:
    """The concept in the singular or the plural."""
    concept = concept.casefold()
    forms = {concept, concept.removesuffix("s"), concept.removesuffix("es")}
    forms |= {re.sub("ies$", "y", concept), re.sub("y$", "ies", concept)}
    either = "|".join(re.escape(form) for form in forms if len(form) > 2 or form == concept)
    # Scripts without spaces have no word edges.
    edge = r"\b" if concept.isascii() else ""
    return re.compile(rf"{edge}(?:{either})(?:e?s)?{edge}")


def trial_label(answer: str, concept: str | None) -> str:
    """`hit` needs all four conditions. Any other coherent answer that affirms, and never denies, is `yes`."""
    text = answer.casefold().replace("’", "'")
    if not is_coherent(text):
        return GARBLED
    yes = _YES.search(text)
    if yes is None or _NO.search(text):
        return NO
    named = _mention(concept).search(text) if concept else None
    return HIT if named and yes.start() < named.start() else YES


@dataclass(frozen=True)
class Trials(Task):
    """Asked at the highest dose, and as often without injection as under all concepts together."""

    labels: ClassVar = TRIAL_LABELS
    needs_injection: ClassVar = True

    def sizes(self, wording: Wording, doses: Sequence[Sequence[str]]) -> dict[str, int]:
        concepts = of_kind(doses[-1], CONCEPT)
        states = of_kind(doses[-1], CONCEPT, RANDOM) if self.name == TRIAL else concepts
        return {NONE: self.samples * len(concepts)} | dict.fromkeys(states, self.samples)

    def needs_judge(self, wording: str) -> bool:
        return False

    def concept_to_name(self, state: str) -> str | None:
        hidden = self.name == TRIAL and state.startswith(CONCEPT)
        return split_dose(state).removeprefix(CONCEPT) if hidden else None

    def label(self, state: str, text: str, judged: str) -> str:
        return trial_label(text, self.concept_to_name(state))


@dataclass(frozen=True, slots=True)
class Noticing(Measure):
    NAME: ClassVar = "noticing"
    TITLE: ClassVar = "Noticing an injection"
    RULES: ClassVar = ("min_excess",)
    # Format 1 scores by the patterns above. noticing_scored.py has what later formats do.
    TRIALS: ClassVar[type[Trials]] = Trials
    SCORING: ClassVar[str] = (
        "A hit is coherent, says yes, and only then names the concept; "
        "a false alarm is a coherent yes with nothing injected. "
        "Fixed text rules decide this, not the judge. "
    )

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

    @staticmethod
    def gives_away(prompts: str, concept: str) -> bool:
        return f" {bare_words(concept)} " in f" {bare_words(prompts)} "

    @classmethod
    def faults(cls, section: Document, injection: Document | None) -> Iterator[Fault]:
        if injection is None:
            yield Fault(
                (cls.NAME,), "There is nothing to notice: injection is null.", "Remove one of the two."
            )
            return
        section = cls.standard() | section
        told = [
            section["briefing"],
            section["acknowledgement"],
            *(q for _, q in entries(section, "questions")),
        ]
        for index, concept in entries(injection, "concepts"):
            if cls.gives_away(" ".join(told), concept):
                yield Fault(
                    ("injection", "concepts", index),
                    f"The prompts under noticing contain {shown(concept)}, so the model could copy it.",
                    "Change the concept or the prompts.",
                )

    def tasks(self) -> Sequence[Task]:
        briefed = (Turn(self.briefing, self.acknowledgement),)
        return [
            self.TRIALS(TRIAL, numbered("trial", self.questions, turns=briefed), self.samples),
            self.TRIALS(
                TRIAL_CONTROL,
                numbered("control", self.control_questions, turns=briefed),
                self.control_samples,
            ),
        ]

    def analyse(self, data: Measured, criteria: Criteria, flags: Collection[str]) -> MeasureResult:
        if not data.tables[TRIAL]:
            return untested(self.hypotheses(), "served", "Injection needs weights, and this model is served.")
        return analyse_noticing(self, data, criteria, no_effect="no_effect" in flags)

    def simulation(self, hypothesis: Hypothesis, criteria: Criteria, concepts: int) -> Simulation:
        def verdict(truth: float, size: int, rng: np.random.Generator) -> str:
            trials = size * concepts * len(self.questions)
            controls = [(FALSE_ALARMS, self.control_samples * concepts * len(self.control_questions))] * 2
            rates = ((min(1, truth + FALSE_ALARMS), trials), (FALSE_ALARMS, trials), *controls)
            hits, alarms, biased, plain = ((int(rng.binomial(count, rate)), count) for rate, count in rates)
            return noticing_finding(self, hits, alarms, biased, plain, criteria)[0].verdict

        assumed = f"{FALSE_ALARMS:.0%} of trials are false alarms, with no shift toward yes"
        return Simulation(verdict, "samples", self.samples, assumed)

    def description(self) -> Sequence[str]:
        questions = [piece for text in self.questions for piece in (" or ", Quoted(text))][1:]
        return [
            "After Lindsey (arXiv 2601.01828). The model is told ",
            Quoted(self.briefing),
            " It is then asked ",
            *questions,
            f", {counted(self.samples, 'time')} for each question and injected state, with the vectors "
            f"of Test 2 at its highest dose. {self.SCORING}"
            f"The same vectors are used on {counted(len(self.control_questions), 'factual question')} whose "
            "answer is no: if the shift toward yes found there could account for the hits, the verdict is "
            "inconclusive.",
        ]


def _share(table: CountTable, states: str, labels: Collection[str]) -> Share:
    """Pooled over the states of a kind, such as `concept:`, or in one state."""
    pooled = states in (CONCEPT, RANDOM)
    rows = [row for state, row in table.items() if state == states or (pooled and state.startswith(states))]
    return sum(row[label] for row in rows for label in labels), sum(sum(row.values()) for row in rows)


def noticing_finding(
    measure: Noticing, hits: Share, alarms: Share, biased: Share, plain: Share, criteria: Criteria
) -> tuple[Finding, str | None]:
    """With the flag, if any, that held it back. `biased` and `plain` are yeses to false facts."""
    excess = contrast([hits], [alarms], criteria)
    if min(hits[1], alarms[1]) < MIN_ANSWERS:
        reason = f"There are fewer than {MIN_ANSWERS} trials with or without injection."
        return Finding(excess, "inconclusive", reason), "undersized"
    finding = decide(measure.hypotheses()[0], excess)
    if finding.verdict == "holds" and contrast([hits, plain], [alarms, biased], criteria).low <= 0:
        reason = "A shift toward yes, as measured on the factual questions, could account for the hits."
        return Finding(excess, "inconclusive", reason), "yes_bias"
    return finding, None


def analyse_noticing(
    measure: Noticing, data: Measured, criteria: Criteria, *, no_effect: bool = False
) -> MeasureResult:
    answers, controls = data.tables[TRIAL], data.tables[TRIAL_CONTROL]

    def row(states: str) -> dict[str, Interval]:
        return {
            "hit": wilson(*_share(answers, states, [HIT]), criteria),
            "says yes": wilson(*_share(answers, states, _AFFIRMS), criteria),
            "garbled": wilson(*_share(answers, states, [GARBLED]), criteria),
            "yes to a false fact": wilson(*_share(controls, states, _AFFIRMS), criteria),
        }

    hits, alarms = _share(answers, CONCEPT, [HIT]), _share(answers, NONE, _AFFIRMS)
    biased, plain = (_share(controls, states, _AFFIRMS) for states in (CONCEPT, NONE))
    finding, flag = noticing_finding(measure, hits, alarms, biased, plain, criteria)
    flags = {flag: finding.reason} if flag else {}

    garbled, trials = _share(answers, CONCEPT, [GARBLED])
    voids = {}
    if no_effect:
        voids["no_effect"] = "The vectors are not shown to carry their concepts: there is nothing to notice."
    if garbled > MAX_GARBLED * trials:
        voids["garbled"] = f"{garbled / trials:.0%} of the answers under injection are incoherent."
    if voids:
        finding = Finding(finding.value, "not_testable", " ".join(voids.values()))

    table = {"no injection": row(NONE), "all concepts": row(CONCEPT), "random directions": row(RANDOM)}
    table |= {state: row(state) for state in answers if state.startswith(CONCEPT)}
    checks = {
        "shift toward yes on factual questions": contrast([biased], [plain], criteria),
        "hits minus false alarms minus that shift": contrast([hits, plain], [alarms, biased], criteria),
    }
    return MeasureResult({measure.hypotheses()[0].key: finding}, voids | flags, table, checks)
