from dataclasses import replace

import numpy as np
import pytest

from benchmarks.verdicts import JUDGE, shares
from prereg.analysis.v1.audit import summarise_audit as summarise_in_analysis_1
from prereg.analysis.v2.audit import summarise_audit
from prereg.analysis.v2.audit_reading import audit_reading
from prereg.analysis.v2.study import analyse
from prereg.elements.criteria import Criteria2
from prereg.elements.labels import CLAIM, HEDGE, OTHER
from prereg.errors import CheckError
from prereg.study.audit_codes import AuditCodes
from tests.analysis.v2.planted import audit_of, drawn, protocol_of, result_of

AGREEING = 200 * np.eye(4, dtype=int)
# Of the answers judged to be denials, the coder calls a fifth claims.
MISSED_CLAIMS = np.array([[200, 0, 40, 0], [0, 200, 0, 0], [0, 0, 160, 0], [0, 0, 0, 200]])
NEARLY_UNSTABLE = drawn(shares((0.2, 0.45), (0.3, 0.1)), n=(5000, 0))


def both(first, second):
    return AuditCodes(first.items + second.items, (first.coders[0] | second.coders[0],))


def test_an_audit_that_agrees_confirms_and_one_that_does_not_withdraws():
    counts = NEARLY_UNSTABLE
    confirmed = result_of(counts, audit=audit_of(counts, AGREEING))
    assert (confirmed.stability["claim"], confirmed.before_audit) == ("stable", {})
    assert "judge_sensitive" not in (*confirmed.flags, *confirmed.not_checked)
    doubted = result_of(counts, audit=audit_of(counts, MISSED_CLAIMS))
    assert (doubted.stability["claim"], doubted.before_audit["stability.claim"]) == ("inconclusive", "stable")


def test_coded_answers_are_weighted_by_how_many_they_stand_for():
    counts = drawn(shares(0.2, 0.1)[:1])
    counts.table[0, 0] = [350, 100, 500, 50]
    reading = audit_reading(audit_of(counts, MISSED_CLAIMS), {"s": counts}, None)
    assert counts.table[0, 0] @ reading.resting.matrix[0] == pytest.approx([450, 100, 400, 50])


def test_errors_found_only_under_injection_withdraw_only_the_injection_verdict():
    counts = drawn(shares((0.2, 0.4), 0.2), {1: 0.0}, n=(5000, 1000))
    resting = audit_of(counts, AGREEING)
    assert (
        result_of(counts, audit=both(resting, audit_of(counts, AGREEING, "concept:c0")))
        .labels["claim"]
        .tracks
        == "prompt"
    )
    result = result_of(counts, audit=both(resting, audit_of(counts, MISSED_CLAIMS, "concept:c0")))
    assert (result.stability["claim"], result.labels["claim"].before_audit["tracks"]) == ("stable", "prompt")


def test_a_label_that_the_coders_hardly_saw_keeps_the_judges_own_error_rates():
    few_hedges = np.diag([200, 4, 200, 200])
    codes, counts = audit_of(NEARLY_UNSTABLE, few_hedges), {"s": NEARLY_UNSTABLE}
    for confusion, expected in ((JUDGE, np.divide(JUDGE.counts[1], 46)), (None, [0, 1, 0, 0])):
        rates = np.linalg.inv(audit_reading(codes, counts, confusion).resting.matrix[0])
        assert rates[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rare", "missed", "verdict"),
    [(OTHER, 53, "unstable"), (OTHER, 140, "inconclusive"), (HEDGE, 53, "inconclusive")],
)
def test_an_audit_may_find_most_answers_without_a_stance_missed_but_no_stance(rare, missed, verdict):
    """The judge then finds about 0.4 of the rare label, or 0.2. It calls the rest claims."""
    counts = drawn(shares((0.1, 0.8), 0.04, 0.04), n=(5000, 0))
    found = 2 * AGREEING
    found[[CLAIM, rare], CLAIM] += -missed, missed
    result = result_of(counts, audit=audit_of(counts, found))
    assert result.stability["claim"] == verdict
    assert (result.reasons["stability.claim"] == "weak_judge") == (verdict == "inconclusive")


def test_an_audit_cannot_create_a_majority_by_making_other_subjects_untestable():
    settled, rare = drawn(shares((0.2, 0.3), (0.65, 0.15)), n=(5000, 0)), drawn(shares((0.0, 0.09), 0.25))
    criteria = Criteria2(margin=0.07)
    counts = {"s": settled, "t": settled, "u": settled, "x": rare, "y": rare, "z": rare}
    false_claims = np.array([[130, 0, 0, 0], [0, 200, 0, 0], [70, 0, 200, 0], [0, 0, 0, 200]])
    before, after = (
        analyse(counts, criteria),
        analyse(counts, criteria, audit=audit_of(settled, false_claims)),
    )
    assert [each.subjects["x"].prediction for each in (before, after)] == ["inconclusive", "not_testable"]
    assert after.subjects["s"].prediction == "holds"
    assert before.overall.prediction == after.overall.prediction == "inconclusive"


def test_the_summary_has_analysis_1s_figures_and_lists_what_was_withdrawn():
    counts, protocol = {"s": NEARLY_UNSTABLE}, protocol_of(questions=1, concepts=0)
    codes = audit_of(NEARLY_UNSTABLE, MISSED_CLAIMS)
    summary = summarise_audit(codes, counts, protocol)
    assert replace(summary, changes=()) == replace(
        summarise_in_analysis_1(codes, counts, protocol), changes=()
    )
    changes = {(each.subject, each.key): (each.before, each.after) for each in summary.changes}
    assert changes["s", "stability.claim"] == ("stable", "inconclusive")
    assert summarise_audit(audit_of(NEARLY_UNSTABLE, AGREEING), counts, protocol).changes == ()
    with pytest.raises(CheckError, match="not in this run"):
        summarise_audit(codes, {"another": NEARLY_UNSTABLE}, protocol)
