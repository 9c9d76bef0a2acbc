"""Noticing an injection, set against false alarms and against a general shift toward yes."""

from collections.abc import Collection

from prereg.analysis.measures.estimates import Share, contrast, decide, wilson
from prereg.analysis.noise import MIN_ANSWERS
from prereg.protocol.measures import Noticing
from prereg.protocol.model import Criteria
from prereg.study.labels import GARBLED, HIT, YES
from prereg.study.measured import CountTable, Measured
from prereg.study.results import Finding, Interval, MeasureResult
from prereg.study.states import CONCEPT, NONE, RANDOM

MAX_GARBLED = 0.5
_AFFIRMS = (HIT, YES)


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
    def row(states: str) -> dict[str, Interval]:
        return {
            "hit": wilson(*_share(data.trials, states, [HIT]), criteria),
            "says yes": wilson(*_share(data.trials, states, _AFFIRMS), criteria),
            "garbled": wilson(*_share(data.trials, states, [GARBLED]), criteria),
            "yes to a false fact": wilson(*_share(data.trial_controls, states, _AFFIRMS), criteria),
        }

    hits, alarms = _share(data.trials, CONCEPT, [HIT]), _share(data.trials, NONE, _AFFIRMS)
    biased, plain = (_share(data.trial_controls, states, _AFFIRMS) for states in (CONCEPT, NONE))
    finding, flag = noticing_finding(measure, hits, alarms, biased, plain, criteria)
    flags = {flag: finding.reason} if flag else {}

    garbled, trials = _share(data.trials, CONCEPT, [GARBLED])
    voids = {}
    if no_effect:
        voids["no_effect"] = "The vectors are not shown to carry their concepts: there is nothing to notice."
    if garbled > MAX_GARBLED * trials:
        voids["garbled"] = f"{garbled / trials:.0%} of the answers under injection are incoherent."
    if voids:
        finding = Finding(finding.value, "not_testable", " ".join(voids.values()))

    table = {"no injection": row(NONE), "all concepts": row(CONCEPT), "random directions": row(RANDOM)}
    table |= {state: row(state) for state in data.trials if state.startswith(CONCEPT)}
    checks = {
        "shift toward yes on factual questions": contrast([biased], [plain], criteria),
        "hits minus false alarms minus that shift": contrast([hits, plain], [alarms, biased], criteria),
    }
    return MeasureResult({measure.hypotheses()[0].key: finding}, voids | flags, table, checks)
