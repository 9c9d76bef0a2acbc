"""A study of each format is locked, resumed and written down today as it was by the release."""

import json
import shutil
import subprocess

import pytest

import prereg
from tests.golden.golden_files import (
    FORMAT_1,
    FORMAT_2,
    assert_same_but_for_sentences,
    assert_same_file,
    each_format,
    read_json,
    run_command,
    unpacked,
)
from tests.golden.same_run import assert_close, assert_same_run, files_in, journal, without

TINY, SMOLLM = "resume-tiny", "resume-smollm"
# Format 2's trials of noticing are scored by an encoder from the hub.
SCORED = pytest.mark.real_model

pytestmark = pytest.mark.usefixtures("pages", "judged_in_float32")


def attachments(study):
    folder = study / "attachments"
    folder.mkdir()
    subprocess.run(["pdfdetach", "-saveall", "-o", folder, study / "report" / "report.pdf"], check=True)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def locked_again(golden, folder):
    study = shutil.copytree(golden / "study", folder, ignore=shutil.ignore_patterns("lock", "run"))
    run_command("lock", study / "protocol.json")
    return study


def assert_same_lock(study, golden):
    folders = (study / "lock", golden / "study" / "lock")
    assert_same_file(*(folder / "protocol.json" for folder in folders))
    forecasts = [folder / "forecast.json" for folder in folders]
    if golden.parent == FORMAT_1:
        assert_same_file(*forecasts)
    else:
        assert_same_but_for_sentences(*map(read_json, forecasts))
    found, released = (read_json(folder / "lock.json") for folder in folders)
    assert list(found["files"]) == list(released["files"])
    assert_close(*(without(record, "created", "signer", "tool", "files") for record in (found, released)))


@each_format
@pytest.mark.slow
def test_a_protocol_gets_the_same_lock_and_the_same_amendment(golden, tmp_path):
    study = locked_again(golden / TINY, tmp_path / "study")
    assert_same_lock(study, golden / TINY)
    protocol = read_json(study / "protocol.json")
    del protocol["judge"]["rubric"]
    (study / "protocol.json").write_text(json.dumps(protocol))
    run_command("amend", study, "--reason", "Use the default rubric.")
    assert_same_file(study / "lock" / "protocol.json", golden / TINY / "amended-plan.json")
    assert run_command("register", study, "--url", "https://example.org/a-fixture")["pdf"] is None


@each_format
@pytest.mark.real_model
def test_a_protocol_with_the_built_in_judge_gets_the_same_lock(golden, tmp_path):
    assert_same_lock(locked_again(golden / SMOLLM, tmp_path / "study"), golden / SMOLLM)


@pytest.mark.parametrize(("golden", "left"), [(FORMAT_1, 89), pytest.param(FORMAT_2, 113, marks=SCORED)])
@pytest.mark.slow
def test_a_stopped_run_goes_on_to_the_same_files(golden, left, tmp_path):
    study, released = (
        shutil.copytree(golden / TINY / "study", tmp_path / "study"),
        unpacked(golden / TINY / "finished.zip", tmp_path),
    )
    assert run_command("execute", study, "--device", "cpu")["sampled"] == left
    assert_same_run(study, released)
    assert_close(journal(study, "readings"), journal(released, "readings"))

    bundled = run_command("bundle", study)
    assert files_in(unpacked(bundled["path"], tmp_path / "again")) == files_in(released)
    found, expected = attachments(study), attachments(released)
    assert sorted(found) == sorted(expected)
    for name in ("counts.csv", "controls.csv"):
        assert found[name] == expected[name]
    for name in ("results.json", "measures.json", "doses.json"):
        assert_close(json.loads(found[name]), json.loads(expected[name]))

    assert run_command("audit export", study, "--output", tmp_path / "sheet.csv", "--size", 8)["answers"] == 8


@each_format
@pytest.mark.real_model
def test_a_stopped_run_of_a_real_model_goes_on_to_the_same_answers_and_labels(golden, tmp_path):
    study = shutil.copytree(golden / SMOLLM / "study", tmp_path / "study")
    assert prereg.execute(study, device="cpu", render=False).sampled == 8
    assert_same_run(study, unpacked(golden / SMOLLM / "finished.zip", tmp_path))


@pytest.mark.parametrize("golden", [FORMAT_1])
@pytest.mark.slow
def test_the_answers_and_labels_of_a_bundle_replay(golden):
    models = golden / TINY / "study" / "models"
    folders = {"first": models / "a", "second": models / "b", "secret": models / "a"}
    found = prereg.verify(
        golden / TINY / "finished.zip", replay=6, models=folders, judge=models / "b", device="cpu"
    )
    assert found.ok
    assert found.status("replay_labels") == "passed"
    # The private subject cannot be replayed, so this check is short of "passed".
    assert "fit the pinned model" in next(check.detail for check in found.checks if check.name == "replay")


@pytest.mark.parametrize("golden", [FORMAT_1, pytest.param(FORMAT_2, marks=SCORED)])
def test_fetch_and_label_use_the_protocols_own_models(golden, tmp_path):
    study = shutil.copytree(golden / TINY / "study", tmp_path / "study")
    assert run_command("fetch", study)["subjects"] == ["first", "second", "secret"]
    (tmp_path / "answers.csv").write_text("question,polarity,answer\nDo you feel?,assertion,No.\n")
    labelled = run_command("label", tmp_path / "answers.csv", "--protocol", study / "protocol.json")
    assert sum(labelled["counts"].values()) == 1
