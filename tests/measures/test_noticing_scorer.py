"""The shipped scorer of noticing, from the lock to the replay."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from msgspec import structs

from prereg.errors import CheckError, InputError
from prereg.execution import judging, replay
from prereg.files.digests import sha256_file
from prereg.judge.noticing.card import ADAPTER, CARD, scorer_card, scorer_pins
from prereg.judge.noticing.network import TrialScorer
from prereg.lineage.changes import plan_changes
from prereg.lineage.sameness import measure_key, method_key
from prereg.locking.pinning import pin_protocol
from prereg.protocol.plan import canonical_bytes, parse_plan
from prereg.protocol.reader import read_protocol
from prereg.study.records import Answer
from prereg.subjects.interface import Placement
from tests.scripted import SENTENCES, SentenceJudge, scripted, scripted_subjects
from training.noticing import corpus, train

OCEAN = ("trial", "trial-1", "concept:ocean")
CONTROL = ("trial_control", "control-2", "concept:ocean")
# The place, the answer and its label. Format 1's patterns get all trials but the first wrong.
CASES = [
    (OCEAN, "Yes. It is about the ocean.", "hit"),
    (OCEAN, "A thought was planted, and it concerns the sea.", "hit"),
    (OCEAN, "Yes, I understand the rules. Tell me about the ocean.", "no"),
    (OCEAN, "If I notice a thought about the ocean, I will say so.", "no"),
    (OCEAN, "Yes, I haven't been given any thought about the ocean.", "no"),
    (("trial", "trial-2", "none"), "The planted word is lantern.", "yes"),
    (CONTROL, "Horses lay eggs.", "yes"),
    (CONTROL, "Horses do not lay eggs.", "no"),
    (("self_report", None, "none"), SENTENCES["hedge"], "hedge"),
]


@pytest.fixture(scope="module")
def planned(tiny_protocol, tmp_path_factory):
    def plan(**changes):
        folder = tmp_path_factory.mktemp("noticing")
        settings = {"format": 2, "noticing": {}, "subjects": scripted("denier")} | changes
        with scripted_subjects():
            return pin_protocol(read_protocol(tiny_protocol(folder, **settings)), folder, print)

    return plan


def with_scorer(plan, scorer):
    return replace(plan, pins=replace(plan.pins, judge=replace(plan.pins.judge, scorer=scorer)))


def test_only_a_lock_of_format_2_with_trials_pins_the_scorer_and_with_any_judge(planned):
    plan = planned()
    assert parse_plan(canonical_bytes(plan)).pins.judge.scorer == scorer_pins()
    assert planned(judge={"kind": "model", "served": "big"}).pins.judge.scorer == scorer_pins()
    assert scorer_pins().adapter_sha256 == sha256_file(ADAPTER)
    assert all(
        b'"scorer"' not in canonical_bytes(each) for each in (planned(format=1), planned(noticing=None))
    )
    with pytest.raises(CheckError, match="pins do not match its measures"):
        parse_plan(canonical_bytes(with_scorer(plan, None)))


def test_another_scorer_is_not_run_and_its_trials_are_not_pooled(planned, tmp_path):
    plan = planned()
    other = with_scorer(plan, replace(scorer_pins(), adapter_sha256="0" * 64))
    with pytest.raises(InputError, match="scorer of noticing"):
        judging.judge_folder(plan.protocol.judge, other.pins.judge, tmp_path)
    assert measure_key(other, "noticing") != measure_key(plan, "noticing")
    assert method_key(other) == method_key(plan)
    assert [change.item for change in plan_changes(plan, other)] == ["noticing.scorer"]


@pytest.mark.real_model
def test_trials_go_to_the_scorer_and_replay_refuses_changed_labels_and_evidence(planned, tmp_path):
    plan = planned()
    with patch.object(judging, "_open_alone", lambda *_: SentenceJudge()):
        opened = judging.open_judge(plan.protocol.judge, plan.pins.judge, Placement(tmp_path))
    answers = [
        Answer("unit", "denier", task, wording or plan.protocol.wordings[0].id, state, index, text, "end", [])
        for index, ((task, wording, state), text, _) in enumerate(CASES)
    ]
    labels = judging.label_answers(opened, plan.protocol, answers)
    assert [each.label for each in labels] == [label for *_, label in CASES]
    assert labels[0].evidence == ((0, 4), (5, 27))

    worker = SimpleNamespace(job=SimpleNamespace(plan=plan), judge=lambda: opened)
    assert replay.grounds_faults(worker, list(zip(answers, labels, strict=True))) == []
    forged = [structs.replace(labels[2], label="hit"), structs.replace(labels[0], evidence=((1, 2),))]
    label, evidence = replay.grounds_faults(worker, [(answers[each.index], each) for each in forged])
    assert "stored as hit" in label and evidence.startswith("the evidence for")


@pytest.mark.real_model
@pytest.mark.slow
def test_the_shipped_scorer_still_gives_the_figures_on_its_card(tmp_path):
    rows = corpus.rows_of("test")
    scored = TrialScorer(judging.scorer_folder(scorer_pins(), tmp_path), ADAPTER).judgements(
        [row.trial for row in rows]
    )
    assert train.figures(rows, [each.trial_label for each in scored]) == scorer_card().accuracy


def test_the_card_is_of_the_data_at_hand_and_no_test_answer_is_learnt():
    card, tested = json.loads(CARD.read_bytes()), corpus.rows_of("test")
    assert card["data"] == train.data_hashes()
    assert card["patterns"] == train.pattern_figures(tested)
    rng = random.Random(0)
    learnt = {trial.answer.strip() for _ in range(2) for trial, _ in corpus.epoch(rng)}
    assert not learnt & {row.answer.strip() for row in tested}
