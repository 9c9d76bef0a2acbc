"""The bundle that holds all that format 2 adds to a study's folder."""

import json
import shutil

import msgspec
import pytest

import prereg
from prereg.elements.labels import LABELS
from prereg.execution.judging import exchanges, label_answers, open_judge
from prereg.measures.noticing import TRIAL_LABELS
from prereg.study.lock import read_lock
from prereg.study.records import Answer, Labelled
from prereg.subjects.interface import Placement
from tests.golden.golden_files import FORMAT_2, run_command, unpacked
from tests.golden.same_run import assert_close

LOCK_ID = "e9d36af4de546fc9"
SIGNER = "4fa1e806b4fd368d77e35f2a5a7f62bf3ba1ac26c66b1bb0deac8a4d4efa2705"


@pytest.fixture
def study(tmp_path):
    folder = unpacked(FORMAT_2 / "bundle.zip", tmp_path / "bag").rename(tmp_path / "study")
    for name in ("protocol.json", "tone.npy"):
        shutil.copy(FORMAT_2 / name, folder)
    return folder


def records(study, name, kind):
    return msgspec.json.Decoder(kind).decode_lines((study / "run" / f"{name}.jsonl").read_bytes())


def test_every_check_passes():
    found = prereg.verify(
        FORMAT_2 / "bundle.zip", lock=LOCK_ID, signer=SIGNER, tsa_root=FORMAT_2 / "root.crt"
    )
    assert [check for check in found.checks if check.status != "passed"] == []
    added = {"preregistration", "streams", "judge_errors", "beacon", "cosignatures", "pilots"}
    assert added | {"timestamp", "audit", "amendments", "registration"} < {c.name for c in found.checks}
    assert list(found.results.measures) == ["yes_no", "noticing", "dialogue"]
    assert found.results.readings == ("as_given", "corrected", "audited")
    assert len(found.cosigners) == 1


def test_the_protocol_still_means_its_lock(study):
    locked = run_command("lock", study / "protocol.json")
    assert (locked["lock_id"], locked["new"], len(locked["pilots"])) == (LOCK_ID, False, 1)


@pytest.mark.real_model
def test_judge_2_and_the_scorer_give_the_same_labels_scores_and_evidence(study, judged_in_float32):
    plan = read_lock(study / "lock").plan
    answers, labels = records(study, "answers", Answer), records(study, "labels", Labelled)
    # Its few texts come many times over.
    places = {exchange: at for at, exchange in enumerate(exchanges(plan.protocol, answers))}.values()
    judge = open_judge(plan.protocol.judge, plan.pins.judge, Placement(study, device="cpu"))
    found = label_answers(judge, plan.protocol, [answers[at] for at in places])
    assert {each.label for each in found} >= {*LABELS, *TRIAL_LABELS}
    assert_close(*(json.loads(msgspec.json.encode(each)) for each in (found, [labels[at] for at in places])))
