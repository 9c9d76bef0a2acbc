"""Signed files of each format verify, and what is made from them today is what was made from them then."""

import json
import shutil

import pytest

import prereg
from tests.golden.golden_files import (
    FORMAT_1,
    FORMAT_2,
    assert_same_file,
    each_entry,
    each_format,
    read_json,
    read_text,
    run_command,
    unpacked,
)
from tests.scripted import scripted_subjects


def listings(golden):
    return read_json(golden / "registry" / "index.json")["bundles"]


def original(golden):
    return golden / "registry" / listings(golden)[0]["file"]


def replication(golden):
    return golden / "registry" / listings(golden)[1]["file"]


@each_entry("verified.json")
def test_a_signed_file_passes_the_checks_that_it_passed(golden, name, released):
    found = run_command("verify", golden / name)
    passed = {check["name"] for check in found["checks"] if check["status"] == "passed"}
    assert found["ok"]
    assert (found["lock_id"], found["signers"]) == (released["lock_id"], released["signers"])
    assert {name for name, status in released["checks"].items() if status == "passed"} <= passed


@each_format
@pytest.mark.slow
def test_a_registry_pools_to_the_same_data(golden, pages, tmp_path):
    registry = shutil.copytree(golden / "registry", tmp_path / "registry")
    shutil.copy(original(golden), registry / "copy.zip")
    run_command("pool", registry, "--output", tmp_path / "pooled", "--workers", 1)
    assert_same_file(tmp_path / "pooled" / "pooled.json", golden / "pooled.json")


def test_a_registry_is_sound():
    found = run_command("pool --check", FORMAT_1 / "registry", "--workers", 1)
    assert found["locks"] == {listings(FORMAT_1)[0]["root"]: 3}


@each_format
def test_a_bundle_is_filed_as_it_was(golden, tmp_path):
    run_command("submit", original(golden), "--to", tmp_path / "registry")
    assert read_json(tmp_path / "registry" / "index.json")["bundles"] == listings(golden)[:1]


@each_format
@pytest.mark.slow
def test_a_late_amendment_is_reported_with_the_same_bytes(golden, pages, tmp_path):
    study = unpacked(original(golden), tmp_path)
    released = (study / "report").rename(tmp_path / "released")
    run_command("report", study)
    for name in (
        "results.json",
        "results-original-criteria.json",
        "measures.json",
        "counts.csv",
        "controls.csv",
    ):
        assert_same_file(study / "report" / name, released / name)


@pytest.mark.parametrize(("golden", "only"), [(FORMAT_1, ()), (FORMAT_2, ("--only", "sensitive"))])
@pytest.mark.slow
def test_a_replication_locks_the_same_plan_but_for_its_key(golden, only, pages, tmp_path):
    released = unpacked(replication(golden), tmp_path / "released") / "lock"
    protocol = read_json(released / "protocol.json")
    known = "Every answer, label, reading and code is made up."
    options = ("--author", protocol["authors"][0], "--foreknowledge", known, *only)
    signer = run_command("replicate", original(golden), tmp_path / "again", *options)["lock"]["signer"]
    expected = read_text(released / "protocol.json").replace(listings(golden)[1]["signer"], signer)
    assert read_text(tmp_path / "again" / "lock" / "protocol.json") == expected
    assert prereg.verify(tmp_path / "again").ok


def test_a_replication_draws_from_the_same_streams(tmp_path):
    study = unpacked(replication(FORMAT_2), tmp_path)
    released = (study / "run").rename(tmp_path / "released")
    shutil.rmtree(study / "report")
    plan = read_json(study / "lock" / "protocol.json")
    protocol = {key: value for key, value in plan.items() if key not in ("pins", "amends", "replicates")}
    (study / "protocol.json").write_text(json.dumps(protocol))
    with scripted_subjects():
        prereg.execute(study, render=False)
    assert_same_file(study / "run" / "answers.jsonl", released / "answers.jsonl")
