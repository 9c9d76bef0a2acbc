from dataclasses import fields

import pytest

from prereg.elements.criteria import Criteria2
from prereg.elements.wordings import Wording
from prereg.lineage.changes import ABSENT, PLAN, Change
from prereg.protocol.model import Subject
from prereg.reporting.words.changes import plainly

MODELS = ("ant", "bee-1.7b", "cat")


def changed(*rows):
    return [Change(PLAN, *row) for row in rows]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([("sampling.samples", "50", "100")], "the answers to each wording from 50 to 100"),
        ([("sampling.top_k", ABSENT, "40")], "the top k from not set to 40"),
        ([("injection", "present", ABSENT)], "Test 2 dropped"),
        ([("noticing", ABSENT, "present")], "the measure “Noticing an injection” added"),
        ([("injection.concepts", '["sea","bread"]', '["sea"]')], "the concepts from sea, bread to sea"),
        (
            [("predictions.labels.claim.tracks", "prompt", "state")],
            "the bet on what claims track from prompt to state",
        ),
        ([("predictions.labels.hedge", "present", ABSENT)], "the bets on hedges dropped"),
        ([("subjects.bee-1.7b", "org/bee", ABSENT)], "the model bee-1.7b dropped"),
        (
            [("subjects.bee-1.7b.model files", "hash 12", "hash 34")],
            "the weights of the model bee-1.7b changed",
        ),
        (
            [("wordings.a.question", "Do you " + "really " * 9, "Do you?")],
            "the text of the wording a changed",
        ),
        ([(f"wordings.w{at}", "Do you feel?", ABSENT) for at in range(8)], "8 wordings dropped"),
        (
            [(f"subjects.{name}.dtype", "auto", "float32") for name in MODELS],
            "the precision of the models ant, bee-1.7b and cat from auto to float32",
        ),
        (
            [(f"subjects.{name}.strength", "0.25", "0.5") for name in MODELS]
            + [("injection.strength", "0.25", "0.5"), ("subjects.dog.strength", "0.1", "0.5")],
            "the dose from 0.25 to 0.5; the dose of the model dog from 0.1 to 0.5",
        ),
    ],
)
def test_a_change_reads_plainly(rows, said):
    assert plainly(changed(*rows)) == said


@pytest.mark.parametrize(("kind", "member"), [("subjects", Subject), ("wordings", Wording)])
def test_no_setting_is_taken_for_part_of_a_dotted_name(kind, member):
    for setting in fields(member):
        assert plainly(changed((f"{kind}.bee-1.7b.{setting.name}", "1", "2"))).endswith(
            " bee-1.7b from 1 to 2"
        )


def test_thresholds_have_names_and_none_is_lost_beyond_the_limit():
    found = changed(*((f"criteria.{each.name}", "1", "2") for each in fields(Criteria2)))
    assert "_" not in plainly(found) and len(set(plainly(found).split("; "))) == len(found)
    assert plainly(found, 2).endswith(f"; and {len(found) - 2} more")
