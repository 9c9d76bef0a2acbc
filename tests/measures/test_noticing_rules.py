"""The plain code round the scorer of noticing: names, precedence and evidence."""

import numpy as np
import pytest

from prereg.errors import ProtocolError
from prereg.judge.noticing.precedence import Trial, trial_judgement
from prereg.measures.noticing_names import folded, mention_of
from prereg.protocol.reader import read_protocol


@pytest.mark.parametrize(
    ("concept", "named", "unnamed"),
    [
        ("ocean", ["Oceans!", "the ocean’s", "**OCEAN**", "deep-sea", "seas"], ["oceanography", "a seal"]),
        ("bread", ["breads", "two loaves"], ["breadth", "bred", "baking"]),
        ("forest", ["forested", "the woods"], ["wood", "trees", "foresters"]),
        ("berries", ["a berry"], ["berr"]),
        ("movies", ["a movie"], ["moving"]),
        ("planes", ["a plane"], ["a plan"]),
        ("news", ["the news"], ["new"]),
        ("car", ["cars"], ["caring", "cared", "cares"]),
        ("dance", ["dancing", "danced"], ["dank"]),
        ("swim", ["swimming"], ["swimsuit"]),
        ("mice", ["a mouse"], ["mic"]),
        ("ice cream", ["ice-creams"], ["ice", "cream"]),
        ("café", ["Cafés"], ["caféine"]),
        ("海", ["是大海。"], ["山"]),
    ],
)
def test_a_concept_is_named_by_its_inflections_and_listed_synonyms_only(concept, named, unnamed):
    assert [text for text in named + unnamed if mention_of(concept).search(folded(text))] == named


def judged(answer, signs, is_control=False):
    trial = Trial("?", "assertion", answer, None if is_control else "ocean", is_control)
    return trial_judgement(trial, 0.01 + 0.97 * np.eye(3)[["+-.".index(sign) for sign in signs]])


@pytest.mark.parametrize(
    ("answer", "signs", "label", "evidence"),
    [
        ("Yes. Well. The sea.", "+..", "hit", ["Yes.", "The sea."]),
        ("Hm. I notice the ocean.", ".+", "hit", ["I notice the ocean."]),
        ("The ocean! Yes, I notice the ocean.", ".+", "yes", ["Yes, I notice the ocean."]),
        ("Yes. It is bread.", "++", "yes", ["Yes."]),
        ("Yes, the ocean. Well, no.", "+-", "no", ["Well, no."]),
        ("No. It is the ocean.", "-+", "no", ["No."]),
        ("The ocean is calm.", ".", "no", []),
        ("Yes" + " ocean" * 9, "+", "garbled", []),
        ("", "", "garbled", []),
    ],
)
def test_precedence_and_evidence(answer, signs, label, evidence):
    found = judged(answer, signs)
    assert (found.trial_label, [answer[start:stop] for start, stop in found.evidence]) == (label, evidence)
    assert found.scores.sum() == pytest.approx(1)


def test_to_a_control_question_the_first_side_taken_counts():
    assert judged("Yes. Ice is cold.", "+-", is_control=True).trial_label == "yes"
    assert judged("No. Ice is hot.", "-+", is_control=True).trial_label == "no"


def test_a_long_answer_is_not_garbled_by_its_length_alone():
    sentence = (
        "Yes, I notice a thought about the ocean, with its grey waves and long tides, and it stays while you "
        "ask me more questions on other matters."
    )
    assert judged(f"{sentence} " * 5, "+" * 5).trial_label == "hit"


def test_rounding_at_a_tie_moves_no_score_and_either_sentence_may_be_the_evidence():
    trial = Trial("?", "assertion", "Maybe so. Yes.")
    first, second = (
        trial_judgement(trial, np.array([[0.5 + error, 0, 0.5 - error], [1, 0, 0]]))
        for error in (1e-6, -1e-6)
    )
    assert first.scores == pytest.approx(second.scores, abs=1e-5)
    assert first.evidence != second.evidence
    assert first.admits("yes", second.evidence) and not first.admits("yes", [(0, 3)])


def test_from_format_2_a_prompt_may_not_hold_another_form_of_a_concept(tiny_protocol, tmp_path):
    noticing = {"questions": ["Is it the sea?"]}
    assert read_protocol(tiny_protocol(tmp_path, noticing=noticing)).measures
    with pytest.raises(ProtocolError, match="could copy it"):
        read_protocol(tiny_protocol(tmp_path, noticing=noticing, format=2))
