"""In format 2 the answers follow from the lock's hash, through amendments and replications."""

import json
import shutil
from dataclasses import replace

import pytest

import prereg
from prereg.analysis.versions import ANALYSES
from prereg.design.streams import plan_streams
from prereg.elements.confusion import Confusion
from prereg.elements.randomness import stream_key
from prereg.study.journal import read_records
from prereg.study.layout import Study
from prereg.study.lock import read_lock
from prereg.study.records import Answer
from tests.replication.made_up import check_named, edit, packed, relock, signing_as
from tests.scripted import scripted

pytestmark = pytest.mark.usefixtures("scripted_module")


@pytest.fixture
def locked(tiny_protocol):
    def lock(folder, **changes):
        settings = {"format": 2, "subjects": scripted("actor"), "questions": ["feeling"]} | changes
        prereg.lock(tiny_protocol(folder, **settings))
        return folder

    return lock


def answers(folder):
    prereg.execute(folder)
    return {(each.cell, each.index): each.text for each in read_records(Study(folder).answers, Answer)}


def bet_against(protocol):
    protocol["predictions"]["wording"] = "falsified"


def share_equal(first, second):
    return sum(first[place] == second.get(place) for place in first) / len(first)


def test_the_keys_are_those_that_the_manual_states(locked, tmp_path):
    lock = read_lock(locked(tmp_path) / "lock")
    streams = plan_streams(lock.plan, lock.sha256)
    cell = ("actor", "self_report", "w", "none")
    assert streams.answer(cell, 7) == stream_key("answer", lock.sha256, "", 1, *cell, 7)
    assert streams.direction(2) == stream_key("direction", lock.sha256, "", 1, 2)


def test_the_same_protocol_draws_the_same_and_another_prediction_draws_afresh(locked, tmp_path):
    first, again = (answers(locked(tmp_path / name)) for name in ("first", "again"))
    other = answers(locked(tmp_path / "other", predictions={"wording": "falsified"}))
    assert (share_equal(first, again), share_equal(first, other)) == (1, 0)


def test_deleting_a_run_and_amending_the_predictions_does_not_give_its_answers_again(locked, tmp_path):
    seen = answers(locked(tmp_path))
    for part in ("run", "report"):
        shutil.rmtree(tmp_path / part)
    edit(tmp_path, bet_against)
    assert prereg.amend(tmp_path, "On second thoughts.").answers == 0
    assert share_equal(seen, answers(tmp_path)) == 0
    assert prereg.verify(tmp_path).status("streams") == "passed"


def test_late_amendments_keep_the_answers_and_go_on_with_their_streams(locked, tmp_path):
    seen, first = answers(locked(tmp_path)), read_lock(tmp_path / "lock")
    for samples in (8, 10):
        edit(tmp_path, lambda protocol, samples=samples: protocol["sampling"].update(samples=samples))
        prereg.amend(tmp_path, f"Now {samples}.")
        assert share_equal(seen, answers(tmp_path)) == 1
        assert read_lock(tmp_path / "lock").plan.amends.root == first.sha256
    found = prereg.verify(packed(tmp_path))
    assert found.ok
    assert first.id in check_named(found, "streams").detail


@pytest.mark.parametrize("root", [None, "0" * 64])
def test_a_late_amendment_with_another_root_fails(locked, tmp_path, root):
    answers(locked(tmp_path))
    edit(tmp_path, bet_against)
    prereg.amend(tmp_path, "Late.")
    relock(tmp_path, lambda plan: replace(plan, amends=replace(plan.amends, root=root)))
    assert prereg.verify(tmp_path).status("streams") == "failed"


def test_an_early_amendment_cannot_borrow_its_parents_root(locked, tmp_path):
    edit(locked(tmp_path), bet_against)
    prereg.amend(tmp_path, "Early.")
    relock(tmp_path, lambda plan: replace(plan, amends=replace(plan.amends, root=plan.amends.lock)))
    assert prereg.verify(tmp_path).status("streams") == "failed"


def test_an_amendment_keeps_its_format(locked, tmp_path):
    def to_format_1(protocol):
        protocol["format"] = 1
        del protocol["questions"]

    edit(locked(tmp_path), to_format_1)
    with pytest.raises(prereg.InputError, match="keeps its lock's format"):
        prereg.amend(tmp_path, "Back.")


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (lambda pins: replace(pins, analysis=1), "versions"),
        (lambda pins: replace(pins, sampler=1), "versions"),
        (lambda pins: replace(pins, judge=replace(pins.judge, confusion=None)), "judge_errors"),
        (lambda pins: replace(pins, judge=replace(pins.judge, confusion=FLAWLESS)), "judge_errors"),
    ],
)
def test_a_lock_that_pins_laxer_rules_than_its_format_fails(locked, tmp_path, monkeypatch, change, check):
    locked(tmp_path)
    monkeypatch.setattr("prereg.locking.writing.analysis_of", lambda plan: ANALYSES[2])
    relock(tmp_path, lambda plan: replace(plan, pins=change(plan.pins)))
    assert prereg.verify(tmp_path).status(check) == "failed"


FLAWLESS = Confusion(tuple(tuple(1000 * (row == column) for column in range(4)) for row in range(4)))


def test_replications_draw_afresh_and_a_pool_shows_that_one_key_drew_twice(locked, tmp_path):
    original = answers(locked(tmp_path / "original"))
    bundle, drawn = prereg.bundle(tmp_path / "original").path, []
    prereg.submit(bundle, tmp_path / "registry")
    with signing_as("replicator"):
        for name in ("once", "twice"):
            prereg.replicate(bundle, tmp_path / name, foreknowledge=f"I tried {name}.")
            drawn.append(answers(tmp_path / name))
            prereg.submit(prereg.bundle(tmp_path / name).path, tmp_path / "registry")
    assert share_equal(original, drawn[0]) == share_equal(*drawn) == 0
    pooled = prereg.pool(tmp_path / "registry", tmp_path / "pooled").pool
    assert [bool(each.notes) for each in pooled.bundles] == [False, True, True]
    assert json.loads((tmp_path / "once" / "protocol.json").read_text())["format"] == 2
