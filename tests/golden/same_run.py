"""Comparing a run with a released one, which another processor made."""

import json
import zlib

import pytest
from safetensors.numpy import load_file

from tests.golden.golden_files import assert_same_file, read_json, without_sentences


def assert_close(found, released, place="$"):
    """The same keys in the same order, and the same values, but for the low bits that a processor decides."""
    assert type(found) is type(released), place
    if isinstance(released, dict):
        assert list(found) == list(released), place
        for key in released:
            assert_close(found[key], released[key], f"{place}.{key}")
    elif isinstance(released, list):
        assert len(found) == len(released), place
        for index, pair in enumerate(zip(found, released, strict=True)):
            assert_close(*pair, f"{place}[{index}]")
    elif isinstance(released, float):
        assert found == pytest.approx(released, rel=5e-3, abs=5e-3), place
    else:
        assert found == released, place


def without(document, *keys):
    """Blank the values that depend on the day, the key or the machine, and keep their places."""
    assert set(keys) <= set(document)
    return document | dict.fromkeys(keys)


def run_log(study):
    log = read_json(study / "run" / "run.json")
    attempts = [without(each, "started", "ended", "environment") for each in log["attempts"]]
    return log | {"attempts": attempts if log.get("format", 1) == 1 else without_sentences(attempts)}


def journal(study, name):
    lines = (study / "run" / f"{name}.jsonl").read_bytes().splitlines()
    for line in lines:
        assert json.loads(line)["crc"] == f"{zlib.crc32(line.rpartition(b',')[0]):08x}"
    return [without(json.loads(line), "crc") for line in lines]


def files_in(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def assert_same_run(study, released):
    assert files_in(study / "run") == files_in(released / "run")
    assert_same_file(study / "run" / "answers.jsonl", released / "run" / "answers.jsonl")
    if run_log(released).get("format", 1) == 1:
        assert_same_file(study / "run" / "labels.jsonl", released / "run" / "labels.jsonl")
    else:
        # These hold the judge's scores.
        assert_close(journal(study, "labels"), journal(released, "labels"))
    assert_close(run_log(study), run_log(released))
    for path in (released / "run" / "subjects").iterdir():
        records = (read_json(study / "run" / "subjects" / path.name), read_json(path))
        assert_close(*(without(record, "vectors_sha256") for record in records))
    for path in (released / "run").glob("vectors/*"):
        vectors = (load_file(study / "run" / "vectors" / path.name), load_file(path))
        assert_close(*({state: each[state].tolist() for state in sorted(each)} for each in vectors))
