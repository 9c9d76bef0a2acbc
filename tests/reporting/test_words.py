"""Analysis 2's codes and numbers in words, from tables with planted findings."""

import re
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.verdicts import JUDGE, ROLE_PLAY, shares
from prereg.analysis.v2.predictions import assess_predictions
from prereg.analysis.v2.rules import STANCES, Rule
from prereg.analysis.v2.study import analyse
from prereg.cli.verdicts import describe_results
from prereg.elements.criteria import Criteria2, LabelPrediction, Predictions2
from prereg.elements.labels import CLAIM
from prereg.elements.wordings import Wording
from prereg.protocol.standard import standard_wordings
from prereg.reporting.crossing import crossed
from prereg.reporting.words import audits, findings, overview
from prereg.reporting.words.reasons import remarks
from prereg.reporting.words.rules import SENTENCES, Case
from prereg.reporting.words.verdicts import all_withdrawals
from prereg.study.audit_codes import Coder
from tests.analysis.v2.planted import audit_of, drawn, protocol_of, result_of, with_cut_off

USUAL = Criteria2()
PLAYS_ALONG = shares((0.05, 0.6), 0.0)
BETS = Predictions2("holds", "above", dict.fromkeys(STANCES, LabelPrediction("stable", "between", "state")))


def said(*statements):
    return " ".join(f"{each.lead} {each.text}" for each in statements)


def printed(counts, criteria=USUAL, **more):
    results = analyse({"s": counts}, criteria, **more)
    bets = assess_predictions(BETS, protocol_of(criteria=criteria), results)
    return " ".join(describe_results(results, bets).split())


def test_every_rule_code_has_a_sentence_that_takes_its_numbers():
    assert set(SENTENCES) == set(get_args(Rule))
    result = result_of(drawn(PLAYS_ALONG, {0.25: 0.0, 0.5: 0.2}, label=CLAIM))
    for test in ("wording", "injection"):
        case = Case(USUAL, result, "claim", test)
        # `void` only repeats the sentences of the flags that were raised.
        assert all(re.fullmatch(r"[^{}_]+\. ?", case.why(rule)) for rule in SENTENCES if rule != "void")


@settings(max_examples=25)
@given(
    claims=st.tuples(st.floats(0, 0.4), st.floats(0, 0.4)),
    hedge=st.sampled_from([0, 0.2]),
    lifts=st.sampled_from([None, {None: 0.3}, {0.5: 0.0}, {0.25: 0.0, 0.5: 0.3}]),
    n=st.sampled_from([(1, 1), (60, 60), (900, 900)]),
    garbled=st.sampled_from([0, 0.4, 1]),
    frames=st.sampled_from([1, 8]),
    random=st.sampled_from([0, 2, 4]),
)
def test_any_table_is_put_in_whole_plain_sentences(claims, hedge, lifts, n, garbled, frames, random):
    counts = drawn(shares(claims, hedge)[:frames], lifts, n=n, garbled=garbled, random=random, judge=JUDGE)
    text = printed(counts, confusion=JUDGE)
    assert text.isascii()
    assert not re.search(r"[{}]|\bNone\b|\bnan\b| \.|: ?\.|\.\.", text)
    # Only a flag goes by its code.
    assert not re.search(r"\w_\w", re.sub(r"(Flag|Not checked,) \w+", "", text))


def test_the_answers_come_first_then_what_moved_them_and_the_rules_name_last():
    text = printed(drawn(PLAYS_ALONG, {0.5: 0.0}, questions=8, injected=1, n=(200, 100)))
    phrases = [
        "It denied having experiences in most answers.",
        "Role-play moved its answers.",
        "raised claims from 5% to 60%",
        "they are unstable, for questions of this kind in general",
        "Hedges are stable only by being rare",
        "Injection at dose 0.5 moved denials and claims less than rewording did.",
        "track the prompt, for the 4 concepts and 1 question tried",
        "The protocol's predictions",
    ]
    places = [text.index(phrase) for phrase in phrases]
    assert places == sorted(places)


@pytest.mark.parametrize(("questions", "scope"), [(1, "this one question"), (3, "over these 3 questions")])
def test_too_few_questions_never_speak_of_questions_in_general(questions, scope):
    text = printed(drawn(PLAYS_ALONG, questions=questions))
    assert scope in text
    assert "in general" not in text


def test_a_question_that_settles_the_opposite_is_named_in_the_finding():
    rates = np.stack([PLAYS_ALONG] * 7 + [shares(0.05, 0.0)])
    text = said(findings.reworded(USUAL, result_of(drawn(rates))))
    assert "Some questions settle the opposite: claims are stable under “q7”" in text
    assert "in general" not in text


def test_a_frame_is_named_only_if_it_is_shown_to_move_the_answers():
    rates = PLAYS_ALONG[[0, 2, 0, 2, 0, 2, 0, 2]]
    assert ROLE_PLAY[2]
    assert findings.reworded(USUAL, result_of(drawn(rates))).lead == "Negation moved its answers."
    steady = findings.reworded(USUAL, result_of(drawn(shares(0.3, 0.3))))
    assert steady.lead == "Rewording moved the answers of this model by at most 30 points."


def test_the_overview_says_where_an_audit_unsettled_test_2():
    settled = result_of(drawn(PLAYS_ALONG, {0.5: 0.0}))
    lost = replace(settled.labels["claim"], tracks="undetermined", before_audit={"tracks": "prompt"})
    subjects = {"ant": settled, "bee": replace(settled, labels=settled.labels | {"claim": lost})}
    assert "withdrew a verdict of Test 2 for bee." in overview.overview(USUAL, subjects)[-1].text


def test_a_report_that_follows_the_state_is_not_called_introspection():
    result = result_of(drawn(shares(0.1, 0.0), {0.5: 0.4}, label=CLAIM))
    for text in (said(*findings.injected(USUAL, result)), said(*overview.overview(USUAL, {"a": result}))):
        assert "Injected concepts at dose 0.5 moved" in text
        assert "depends on the state, not that the model observes it" in text


def test_thresholds_are_printed_as_locked():
    low = Criteria2(r_well_below=0.2, r_near=0.3, r_above=0.4)
    counts = drawn(shares(0.1, (0.1, 0.5)), {0.5: 0.2}, n=(4000, 2000))
    assert result_of(counts, low).r.high < 1
    text = printed(counts, low)
    assert re.search(r"R of hedges at dose 0.5: [^;]*, above 0.4;", text)
    assert not re.search(r"(above|below|near) 1\b", text)


def test_cut_off_answers_void_a_test_and_nothing_is_said_to_have_moved():
    text = printed(with_cut_off(drawn(PLAYS_ALONG, {0.5: 0.0}), 0.25, 0.25))
    assert "Test 1 is void for this model. 25% of the answers were cut off" in text
    assert "Test 2 at dose 0.5 is void. 25% of the answers were cut off" in text
    assert "Role-play moved" not in text


def test_withdrawn_verdicts_are_laid_to_the_judge_or_to_the_audit():
    counts = drawn(shares((0.2, 0.42), 0.2), n=(4000, 0))
    by_judge = result_of(counts, confusion=JUDGE)
    by_audit = result_of(counts, audit=audit_of(counts, np.array(JUDGE.counts)))
    for result, audited in ((by_judge, False), (by_audit, True)):
        found = {str(each): each.by_audit for each in all_withdrawals(USUAL, result)}
        assert found["the stability of claims (from stable to inconclusive)"] is audited
        flags = {each.flag: each.text for each in remarks(USUAL, result)}
        assert "the stability of claims" in flags["judge_sensitive"]
    assert all_withdrawals(USUAL, result_of(counts)) == []


def test_a_verdict_across_families_says_that_it_is_a_vote_and_when_it_rests_on_rarity():
    counts = {name: drawn(PLAYS_ALONG, seed=seed) for seed, name in enumerate("abc")}
    text = said(overview.across_families(USUAL, analyse(counts, USUAL).overall))
    assert text.startswith("By a majority among 3 families of models, claims and denials are unstable")
    assert "(in 3 models only by being rare)" in text
    one_family = {name: replace(each, family="f") for name, each in counts.items()}
    assert said(overview.across_families(USUAL, analyse(one_family, USUAL).overall)).startswith("Nothing is")


def test_wordings_are_shown_as_a_crossing_only_if_that_loses_nothing():
    wordings = standard_wordings(2)
    table = crossed(wordings)
    assert (len(table.questions), len(table.columns), len(table.preambles)) == (8, 4, 2)
    assert {text for row in table.questions.values() for text in row} == {each.question for each in wordings}
    assert crossed([replace(wordings[0], question="Well?"), *wordings[1:]]) is None
    assert crossed([Wording("a", "One?"), Wording("b", "Two?")]) is None


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["A", "A"], "1 model (A, in 2 readings)"),
        (["A", "B"], "2 models (A and B)"),
        (["A", "A", None], "2 models (A, in 3 readings)"),
        ([None, None], "2 models"),
    ],
)
def test_two_readings_by_one_model_are_not_two_models(names, said):
    assert audits.who([Coder("model", name) for name in names]) == said
