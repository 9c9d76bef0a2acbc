"""Whatever a script could name in the release of a format is still there. Optional additions are allowed."""

import json
from pkgutil import resolve_name

import click
import pytest
from click.testing import CliRunner

import prereg
from prereg.cli import main
from tests.golden import surface
from tests.golden.golden_files import FORMAT_2, each_entry, each_format, read_json, run_command


def assert_takes_the_same(old, new):
    assert set(old["choices"]) <= set(new["choices"]) or not new["choices"]
    assert old["choices"] or not new["choices"]
    assert old["required"] or not new["required"]
    kept = [key for key in old if key not in ("choices", "required")]
    assert {key: new[key] for key in kept} == {key: old[key] for key in kept}


def assert_callable_as_before(old, function):
    new = surface.parameters(function)
    by_name = {each["name"]: each for each in new}
    for position, before in enumerate(old):
        now = by_name.pop(before["name"])
        if before["kind"] == "KEYWORD_ONLY":
            assert now["kind"] in ("KEYWORD_ONLY", "POSITIONAL_OR_KEYWORD")
        else:
            assert (new.index(now), now["kind"]) == (position, before["kind"])
        if "default" in before:
            assert now.get("default") == before["default"], before["name"]
    assert [
        name for name, each in by_name.items() if "default" not in each and "VAR" not in each["kind"]
    ] == []


def assert_still_among(old_names, classes):
    """An old name must be the class in use, or a base of it: a stale copy would fail `isinstance`."""
    for name in old_names:
        assert any(issubclass(cls, resolve_name(name)) for cls in classes), name


@each_entry("surface.json", "commands")
def test_a_command_takes_its_arguments_and_flags(golden, name, released):
    command = main
    for word in name.removeprefix("prereg").split():
        command = command.get_command(click.Context(command), word)
    old, new = released, surface.command_parameters(command)
    for position, argument in enumerate(old["arguments"]):
        assert_takes_the_same(argument, new["arguments"][position])
    for flag, option in old["options"].items():
        assert_takes_the_same(option, new["options"].pop(flag))
    added = [*new["arguments"][len(old["arguments"]) :], *new["options"].values()]
    assert [each for each in added if each["required"]] == []


@each_format
def test_the_package_exports_its_names(golden):
    exports = read_json(golden / "surface.json")["exports"]
    assert set(exports) <= set(prereg.__all__)
    assert [name for name in exports if not hasattr(prereg, name)] == []


@each_entry("surface.json", "functions")
def test_a_function_takes_its_arguments_and_returns_its_types(golden, name, released):
    old, function = released, resolve_name(name)
    assert_callable_as_before(old["parameters"], function)
    assert_still_among(old["returns"], surface.returned_classes(function))


@each_entry("surface.json", "classes")
def test_a_returned_type_keeps_its_import_path_fields_and_methods(golden, name, released):
    old, cls = released, resolve_name(name)
    fields = surface.field_classes(cls)
    assert [field for field in fields if field in old["fields"]] == list(old["fields"])
    for field, nested in old["fields"].items():
        assert_still_among(nested, fields[field])
    assert [each for each in old["properties"] if not (hasattr(cls, each) or each in fields)] == []
    for method, parameters in old["methods"].items():
        assert_callable_as_before(parameters, getattr(cls, method))
    assert all(issubclass(cls, resolve_name(base)) for base in old["bases"])


@each_entry("surface.json", "errors")
def test_an_error_keeps_its_base_and_exit_code(golden, name, released):
    old, error = released, resolve_name(name)
    assert issubclass(error, resolve_name(old["base"]))
    assert error.exit_code == old["exit_code"]


def test_init_and_check_print_their_keys(tmp_path):
    made = run_command("init", tmp_path, "--template", "smoke")
    assert run_command("check", made["protocol"])["subjects"] == 1


@pytest.mark.parametrize(
    ("command", "output"), [("view", "answers.html"), ("export", "answers.csv"), ("paper", "paper")]
)
def test_a_bundle_is_read_with_the_same_keys(command, output, tmp_path):
    bundle = FORMAT_2 / "resume-smollm" / "finished.zip"
    assert run_command(command, bundle, "--output", tmp_path / output)["lock_id"] == "9370f9be609115dd"


def test_an_error_is_printed_with_its_keys(tmp_path):
    (tmp_path / "protocol.json").write_text('{"format": 1}')
    result = CliRunner().invoke(main, ["check", str(tmp_path), "--json"])
    document = json.loads(result.stdout)
    assert result.exit_code == 2
    assert "problems" in document["error"]
    assert {"path", "message", "suggestion", "line"} <= set(document["problems"][0])
