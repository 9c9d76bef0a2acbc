import re
import shutil
import subprocess
from pathlib import Path

import pytest
from forgery import edit_journal, edit_json, entries_of, flip, pack_unchecked, reseal, write_zip
from msgspec.structs import replace

import prereg
from prereg.study.records import Labelled
from tests.reporting.scripted_study import write_protocol
from tests.scripted import scripted, scripted_subjects

PAGE = Path(__file__).parents[2] / "docs" / "verifying-by-hand.md"


def follow_the_page(folder):
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL))
    return subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)


def test_the_pages_commands_accept_a_bundle_and_show_its_lock_and_signer(
    stamped_bundle, stamped_study, tmp_path
):
    shutil.copy(stamped_bundle, tmp_path / "bundle.zip")
    shutil.copy(stamped_study / "root.crt", tmp_path / "tsa-root.crt")
    done, found = follow_the_page(tmp_path), prereg.verify(stamped_bundle)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("Verified OK") == 4 and done.stdout.count(found.signers["lock"]) == 5
    assert f"Lock ID: {found.lock_id}" in done.stdout and "Verification: OK" in done.stdout


def test_the_pages_commands_accept_format_2_with_several_doses(tmp_path, unread_pdfs):
    own = {"name": "calm", "positive": ["Be calm."], "negative": ["Be loud."], "strength": [-0.25, 0.25]}
    injection = {"concepts": ["crème brûlée"], "strength": [0.25, 0.5], "samples": 2, "directions": [own]}
    subjects = scripted("actor")
    with scripted_subjects():
        prereg.lock(
            write_protocol(tmp_path / "study", subjects, injection=injection, sampling={"samples": 3})
        )
        prereg.execute(tmp_path / "study")
    prereg.bundle(tmp_path / "study", tmp_path / "bundle.zip")
    done = follow_the_page(tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["data/run/answers.jsonl", "manifest-sha256.txt", "data/extra"])
def test_the_pages_commands_stop_at_a_changed_or_extra_file(tiny_bundle, tmp_path, name):
    entries = entries_of(tiny_bundle)
    write_zip(tmp_path / "bundle.zip", (entries | {name: flip(entries.get(name, b"x"))}).items())
    assert follow_the_page(tmp_path).returncode != 0


def _relabel(study):
    def change(lines):
        return [replace(lines[0], label="hedge" if lines[0].label != "hedge" else "claim"), *lines[1:]]

    edit_journal(study / "run/labels.jsonl", Labelled, change)


def _change(name):
    return lambda study: (study / name).write_bytes(flip((study / name).read_bytes()))


def _move_run(study):
    edit_json(study / "run/run.json", lambda log: log.update(lock="0" * 64))


@pytest.mark.parametrize(
    ("forge", "passes"),
    [
        (lambda study: None, True),
        (_relabel, False),
        (_move_run, False),
        (_change("report/report.pdf"), False),
        (_change("lock/preregistration.md"), False),
    ],
)
def test_the_pages_commands_see_through_new_seals(study, tmp_path, forge, passes):
    forge(study)
    reseal(study / "run")
    reseal(study / "report")
    pack_unchecked(study, tmp_path / "bundle.zip")
    assert (follow_the_page(tmp_path).returncode == 0) == passes
