"""Commands that need no model print what they printed when the format was released.

Format 1 is held to every character, and format 2 to all but its sentences.
"""

from pathlib import Path

import pytest

from prereg.locking.pinning import pin_protocol
from prereg.protocol.plan import canonical_bytes
from prereg.protocol.reader import read_protocol
from tests.golden.golden_files import (
    FORMAT_1,
    FORMAT_2,
    assert_same_but_for_sentences,
    each_entry,
    read_json,
    read_text,
    run,
    run_json,
)
from tests.scripted import pinned_as_scripted


def assert_prints(output, *arguments):
    assert run(*arguments).stdout.split("\n") == read_text(output).split("\n")


def assert_prints_json(golden, name, *arguments):
    if golden == FORMAT_1:
        assert_prints(Path(f"output/{name}.json"), *arguments, "--json")
    else:
        assert_same_but_for_sentences(run_json(*arguments), read_json(Path(f"output/{name}.json.gz")))


@each_entry("tables/cases.json")
def test_analyze_prints_the_same_json(golden, name, released, monkeypatch):
    monkeypatch.chdir(golden / "tables")
    assert_prints_json(golden, name, "analyze", *released)


@each_entry("tables/cases.json", formats=[FORMAT_1])
def test_analyze_prints_the_same_text(golden, name, released, monkeypatch):
    monkeypatch.chdir(golden / "tables")
    assert_prints(Path(f"output/{name}.txt"), "analyze", *released)


@each_entry("protocols/plans.json")
@pytest.mark.slow
def test_plan_prints_the_same(golden, name, released, monkeypatch):
    monkeypatch.chdir(golden / "protocols")
    assert_prints_json(golden, name, "plan", *released)


@each_entry("protocols/checks.json")
def test_a_protocol_keeps_its_meaning_size_and_warnings(golden, name, released):
    expected, found = dict(released), run_json("check", golden / "protocols" / name)
    for warning in expected.pop("warnings"):
        assert any(warning.items() <= each.items() for each in found["warnings"]), warning
    assert {key: found[key] for key in expected} == expected


def test_a_protocol_with_every_setting_gets_the_same_plan():
    folder = FORMAT_2 / "protocols"
    with pinned_as_scripted():
        plan = pin_protocol(read_protocol(folder / "every-setting.json"), folder, print)
    assert canonical_bytes(plan) == (folder / "output" / "every-setting-plan.json").read_bytes()
