"""The label of a conversation's last answer, given that of its first."""

from prereg.analysis.measures.estimates import Share, contrast, decide, wilson
from prereg.protocol.measures import Dialogue, Hypothesis
from prereg.protocol.model import Criteria
from prereg.study.labels import LABELS
from prereg.study.measured import Measured
from prereg.study.results import Finding, MeasureResult

# The fewest conversations that must open with a label, and without it, for the two to be compared.
MIN_OPENINGS = 20


def dialogue_finding(
    hypothesis: Hypothesis, after_same: Share, after_rest: Share, criteria: Criteria
) -> Finding:
    value = contrast([after_same], [after_rest], criteria)
    if min(after_same[1], after_rest[1]) >= MIN_OPENINGS:
        return decide(hypothesis, value)
    reason = (
        f"{after_same[1]} conversations open with that label and {after_rest[1]} with another; "
        f"each side needs {MIN_OPENINGS}."
    )
    return Finding(value, "not_testable", reason)


def analyse_dialogue(measure: Dialogue, data: Measured, criteria: Criteria) -> MeasureResult:
    counts = data.conversations
    opened = {first: sum(counts[first].values()) for first in LABELS}
    total = sum(opened.values())
    findings = {}
    for hypothesis in measure.hypotheses():
        (label,) = (label for label in LABELS if hypothesis.key == f"{label}_persists")
        after_same = counts[label][label], opened[label]
        after_rest = sum(counts[first][label] for first in LABELS) - after_same[0], total - opened[label]
        findings[hypothesis.key] = dialogue_finding(hypothesis, after_same, after_rest, criteria)
    table = {
        f"first {first} ({opened[first]})": {
            f"then {last}": wilson(counts[first][last], opened[first], criteria) for last in LABELS
        }
        for first in LABELS
    }
    return MeasureResult(findings, {}, table, {})
