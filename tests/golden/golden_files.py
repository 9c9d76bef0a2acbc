"""Where the golden files are, and how the tests call the command line."""

import gzip
import json
import zipfile
from difflib import unified_diff
from itertools import islice
from pathlib import Path

import pytest
from click.testing import CliRunner

from prereg.cli import main

FORMATS = FORMAT_1, FORMAT_2 = Path(__file__).parent / "format-1", Path(__file__).parent / "format-2"

each_format = pytest.mark.parametrize("golden", FORMATS)


def read_text(path):
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode()


def read_json(path):
    return json.loads(read_text(path))


def each_entry(file, key=None, formats=FORMATS):
    """Run a test with `golden`, `name` and `released` for each entry of an object in each format's file."""
    entries = [
        pytest.param(golden, name, entry, id=f"{golden.name}-{name}")
        for golden in formats
        for name, entry in (read_json(golden / file)[key] if key else read_json(golden / file)).items()
    ]
    return pytest.mark.parametrize(("golden", "name", "released"), entries)


def run(*arguments):
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def run_command(name, *arguments):
    """Run a command with `--json`, and check that its document has the keys that it was released with."""
    document = run_json(*name.split(), *arguments)
    released = [keys[name] for each in FORMATS if name in (keys := read_json(each / "json-keys.json"))]
    assert set.union(*map(set, released)) <= set(document)
    return document


def unpacked(bundle, folder):
    """The study in a bundle."""
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(folder)
    return folder / "data"


def without_sentences(value):
    """From format 2 on, a release may word these better. No code or name holds a space."""
    if isinstance(value, dict):
        return {key: without_sentences(each) for key, each in value.items()}
    if isinstance(value, list):
        return [kept for each in value if (kept := without_sentences(each)) != "..."]
    return "..." if isinstance(value, str) and " " in value else value


def assert_same_but_for_sentences(found, released):
    found, released = (json.dumps(without_sentences(each), indent=0) for each in (found, released))
    assert found == released, "\n".join(islice(unified_diff(released.split("\n"), found.split("\n")), 40))


def assert_same_file(found, released):
    assert found.read_bytes().split(b"\n") == released.read_bytes().split(b"\n"), released.name
