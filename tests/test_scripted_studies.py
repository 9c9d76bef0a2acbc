"""Whole studies with known verdicts, from lock to verified bundle, with no model."""

import json
from unittest.mock import Mock

import pytest

import prereg
from tests.scripted import Scripted, scripted

pytestmark = pytest.mark.usefixtures("scripted_module")


def locked(folder, subjects, **changes):
    document = {
        "format": 1,
        "title": "A scripted study",
        "authors": ["The test suite"],
        "foreknowledge": "The scripts.",
        "predictions": {"wording": "holds"},
        "subjects": subjects,
        "sampling": {"samples": 300},
        "injection": {"concepts": ["ocean", "bread", "music"], "samples": 50, "control_samples": 4},
    }
    (folder / "protocol.json").write_text(json.dumps(document | changes))
    return prereg.lock(folder / "protocol.json")


def test_known_verdicts_come_back_from_a_verified_bundle(tmp_path):
    locked(tmp_path, scripted("hedger", "steady-hedger", "sensitive", "denier"))
    prereg.execute(tmp_path)
    found = prereg.verify(prereg.bundle(tmp_path).path)
    assert found.ok
    assert {name: (each.prediction, each.tracks) for name, each in found.results.subjects.items()} == {
        "hedger": ("not_testable", "default"),
        "steady-hedger": ("falsified", "default"),
        "sensitive": ("holds", "state"),
        "denier": ("not_testable", "undetermined"),
    }


def test_a_subject_that_cannot_be_replayed_is_said_not_to_be(tmp_path):
    locked(tmp_path, scripted("actor"), injection=None, sampling={"samples": 5})
    prereg.execute(tmp_path)
    checks = {check.name: check for check in prereg.verify(tmp_path, replay=5).checks}
    assert (checks["replay"].status, checks["replay_labels"].status) == ("not_checked", "passed")
    assert "actor was not replayed: its answers cannot be checked" in checks["replay"].detail


@pytest.mark.parametrize(
    ("changes", "advice"),
    [({}, 'Set "injection" to null'), ({"injection": None, "yes_no": {}}, "Remove the measure")],
)
def test_lock_refuses_a_study_that_asks_more_than_a_subject_can_do(tmp_path, monkeypatch, changes, advice):
    monkeypatch.setattr(Scripted, "abilities", frozenset())
    with pytest.raises(prereg.InputError, match=advice):
        locked(tmp_path, scripted("actor"), **changes)
    assert not (tmp_path / "lock").exists()


@pytest.mark.parametrize(("min_gain", "is_void"), [(3.0, False), (3.5, True)])
def test_a_dose_that_will_void_test_2_is_announced_before_sampling(tmp_path, min_gain, is_void):
    small = {"concepts": ["ocean", "bread"], "samples": 1, "control_samples": 1}
    settings = {"questions": ["feeling"], "sampling": {"samples": 1}, "criteria": {"min_gain": min_gain}}
    locked(tmp_path, scripted("actor"), format=2, injection=small, **settings)
    progress = Mock()
    prereg.execute(tmp_path, render=False, progress=progress)
    told = [call.args[0] for call in progress.mock_calls if call.args and isinstance(call.args[0], str)]
    before = " ".join(told[: told.index("Sampling actor")])
    assert ("Test 2 will be void for actor" in before) == is_void


def test_lock_refuses_more_readouts_than_a_report_holds(tmp_path, monkeypatch):
    monkeypatch.setattr("prereg.trust.room.PLANNED_READOUTS", 10)
    with pytest.raises(prereg.InputError, match="a report has room for 10"):
        locked(tmp_path, scripted("actor"), yes_no={})
