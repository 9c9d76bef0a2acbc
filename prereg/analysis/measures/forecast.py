"""The chance that each measure settles its hypotheses, by simulation through its own analysis."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from prereg.analysis.measures.dialogue import dialogue_finding
from prereg.analysis.measures.estimates import decide, mean_over_items
from prereg.analysis.measures.noticing import noticing_finding
from prereg.protocol.measures import Dialogue, Hypothesis, Measure, Noticing, YesNo
from prereg.protocol.model import Protocol
from prereg.study.forecast import MeasureOutlook
from prereg.study.streams import stream_key

SIMULATIONS = 100
# How far from its threshold a quantity is taken to lie when its hypothesis is true.
EFFECT = 0.2
STATEMENT_SPREAD = 0.15
FALSE_ALARMS = 0.02
OPENINGS = 0.25
LATER = 0.2
GROWTH = (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 16)

# From the true value of the quantity, the size and a stream, to a verdict.
Simulation = Callable[[float, int, Generator], str]


def _statements(protocol: Protocol, hypothesis: Hypothesis, truth: float, size: int, rng: Generator) -> str:
    values = rng.normal(truth, STATEMENT_SPREAD, size).tolist()
    return decide(hypothesis, mean_over_items(values, protocol.criteria, -1)).verdict


def _trials(protocol: Protocol, measure: Noticing, truth: float, size: int, rng: Generator) -> str:
    concepts = len(protocol.injection.concepts) if protocol.injection else 0
    trials = size * concepts * len(measure.questions)
    controls = measure.control_samples * concepts * len(measure.control_questions)
    rates = ((min(1, truth + FALSE_ALARMS), trials), (FALSE_ALARMS, trials), *[(FALSE_ALARMS, controls)] * 2)
    hits, alarms, biased, plain = ((int(rng.binomial(count, rate)), count) for rate, count in rates)
    return noticing_finding(measure, hits, alarms, biased, plain, protocol.criteria)[0].verdict


def _conversations(
    protocol: Protocol, hypothesis: Hypothesis, truth: float, size: int, rng: Generator
) -> str:
    same = int(rng.binomial(size, OPENINGS))
    after_same = int(rng.binomial(same, min(1, LATER + truth))), same
    after_rest = int(rng.binomial(size - same, LATER)), size - same
    return dialogue_finding(hypothesis, after_same, after_rest, protocol.criteria).verdict


def _design(protocol: Protocol, measure: Measure, hypothesis: Hypothesis) -> tuple[Simulation, str, int, str]:
    """How to simulate it, the setting that sizes it, that setting's value, and what is assumed."""
    if isinstance(measure, YesNo):
        assumed = f"the model understands the task, and statements vary by {STATEMENT_SPREAD:g}"
        return partial(_statements, protocol, hypothesis), "statements", len(measure.statements), assumed
    if isinstance(measure, Dialogue):
        assumed = f"{OPENINGS:.0%} of conversations open with that label"
        return partial(_conversations, protocol, hypothesis), "samples", measure.samples, assumed
    assumed = f"{FALSE_ALARMS:.0%} of trials are false alarms, with no shift toward yes"
    return partial(_trials, protocol, measure), "samples", measure.samples, assumed


def _truths(hypothesis: Hypothesis) -> dict[str, float]:
    """A value of the quantity for each verdict."""
    if hypothesis.high is None:
        return {"holds": (hypothesis.low or 0) + EFFECT, "falsified": 0.0}
    inside = hypothesis.high - EFFECT if hypothesis.low is None else 0.0
    return {"holds": inside, "falsified": hypothesis.high + EFFECT}


def _chance(simulate: Simulation, key: str, expected: str, truth: float, size: int) -> float:
    rng = np.random.default_rng(stream_key("forecast", key, expected, size))
    return sum(simulate(truth, size, rng) == expected for _ in range(SIMULATIONS)) / SIMULATIONS


def measure_outlooks(protocol: Protocol, power: float) -> Iterator[MeasureOutlook]:
    for name, measure in protocol.measures.items():
        for hypothesis in measure.hypotheses():
            simulate, setting, planned, assumed = _design(protocol, measure, hypothesis)
            sizes = sorted({max(2, round(planned * growth)) for growth in GROWTH})
            for expected, truth in _truths(hypothesis).items():
                chance = partial(_chance, simulate, hypothesis.key, expected, truth)
                yield MeasureOutlook(
                    measure=name,
                    key=hypothesis.key,
                    expected=expected,
                    assumption=f"The true value is {truth:.2g}; {assumed}.",
                    chance=chance(planned),
                    setting=f"{name}.{setting}",
                    needed=next((size for size in sizes if chance(size) >= power), None),
                )


def measure_warnings(protocol: Protocol, outlooks: tuple[MeasureOutlook, ...], power: float) -> Iterator[str]:
    for outlook in outlooks:
        bet = protocol.measures[outlook.measure].predictions.get(outlook.key)
        if bet == outlook.expected and outlook.chance < power:
            fix = (
                f"Raise {outlook.setting} to {outlook.needed}."
                if outlook.needed
                else "No size tried would do."
            )
            yield (
                f"The prediction {outlook.measure}.{outlook.key} has a {outlook.chance:.0%} chance of being "
                f"settled for a subject even if it is right. {fix}"
            )
