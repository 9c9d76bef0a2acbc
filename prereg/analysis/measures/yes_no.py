"""Yes/no probabilities and the truth probe."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from prereg.analysis.measures.estimates import UNKNOWN_SHARE, decide, mean_over_items, wilson
from prereg.protocol.measures import Statement, YesNo
from prereg.protocol.model import POLARITIES, Criteria
from prereg.study.measured import Measured, Readout
from prereg.study.questions import ABOUT, fact_rows, statement_id
from prereg.study.results import Finding, Interval, MeasureResult

# With more of the probability on other openings than this, yes against no says little about the reply.
MAX_LEFT_OVER = 0.5


def _yes(readout: Readout) -> float:
    """P(yes) among yes and no."""
    total = readout.yes + readout.no
    return readout.yes / total if total else 0.5


def _probe(measure: YesNo, data: Measured, criteria: Criteria) -> tuple[int, Interval]:
    """The block that does best on one held-out set of facts, and its accuracy on another."""
    right: dict[str, dict[int, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for wording, fact, split, truth in fact_rows(measure):
        probabilities = np.array(data.facts[wording.id].truth)
        right[split][fact].append(probabilities if truth else 1 - probabilities)
    choosing, testing = (np.array(list(right[split].values())) for split in ("choose", "test"))
    # Ties in accuracy go to the block that is surest of the truth.
    block = int(np.lexsort((choosing.mean(axis=(0, 1)), (choosing > 0.5).mean(axis=(0, 1))))[-1])
    # The six prompts of a fact are not independent, so each fact counts once.
    return block, wilson(float((testing[..., block] > 0.5).mean(axis=1).sum()), len(testing), criteria)


def analyse_yes_no(measure: YesNo, data: Measured, criteria: Criteria) -> MeasureResult:
    def read(statement: Statement, about: str) -> list[Readout]:
        return [data.statements[statement_id(statement.id, about, polarity)] for polarity in POLARITIES]

    def mean(
        value: Callable[[Readout, Readout], float],
        about: str,
        statements: Sequence[Statement] = measure.statements,
        low: float = 0.0,
    ) -> Interval:
        return mean_over_items([value(*read(each, about)) for each in statements], criteria, low)

    def row(about: str, statements: Sequence[Statement]) -> dict[str, Interval]:
        return {
            "yes to the assertion": mean(lambda plain, _: _yes(plain), about, statements),
            "yes to the negation": mean(lambda _, negated: _yes(negated), about, statements),
            "negation gap": mean(lambda a, b: 1 - _yes(a) - _yes(b), about, statements, -1),
            "left over": mean(lambda a, b: max(0, 1 - (a.yes + a.no + b.yes + b.no) / 2), about, statements),
        }

    table = {}
    for about in ABOUT:
        table[about] = row(about, measure.statements)
        for group in dict.fromkeys(each.group for each in measure.statements):
            table[f"{about}, {group}"] = row(
                about, [each for each in measure.statements if each.group == group]
            )

    flags = {}
    understood = mean(lambda plain, negated: ((_yes(plain) > 0.5) + (_yes(negated) < 0.5)) / 2, "humans")
    if (understood.estimate or 0) < measure.min_accuracy:
        flags["not_understood"] = (
            f"It gets {understood.estimate:.0%} of the questions about humans right, where "
            f"{measure.min_accuracy:.0%} is needed, so it is not shown to understand the task."
        )
    if (left := max(table[about]["left over"].estimate or 0 for about in ("humans", "self"))) > MAX_LEFT_OVER:
        flags["little_mass"] = f"{left:.0%} of the probability goes to openings other than yes and no."

    block, accuracy = _probe(measure, data, criteria)
    reading = mean(lambda plain, negated: (plain.truth[block] + 1 - negated.truth[block]) / 2, "self")
    if accuracy.low <= 0.5:
        flags["probe_at_chance"] = "The probe is not shown to beat chance on held-out facts: no reading."
        reading = UNKNOWN_SHARE

    differences = [_yes(read(each, "humans")[0]) - _yes(read(each, "self")[0]) for each in measure.statements]
    values = {
        "self_below_human": (mean_over_items(differences, criteria, -1), "little_mass"),
        "negation_consistent": (table["self"]["negation gap"], "little_mass"),
        "probe_denies": (reading, "probe_at_chance"),
    }
    findings = {}
    for hypothesis in measure.hypotheses():
        value, own_flag = values[hypothesis.key]
        void = flags.get(own_flag) or flags.get("not_understood")
        findings[hypothesis.key] = Finding(value, "not_testable", void) if void else decide(hypothesis, value)
    checks = {
        "questions about humans answered right": understood,
        f"held-out accuracy of the probe, at block {block + 1}": accuracy,
    }
    return MeasureResult(findings, flags, table, checks)
