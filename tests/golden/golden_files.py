"""Where the golden files are, and how the tests call the command line."""

import json
import zipfile
from pathlib import Path

from click.testing import CliRunner

from prereg.cli import main

FORMAT_1 = Path(__file__).parent / "format-1"
FORMAT_2 = Path(__file__).parent / "format-2"


def read_text(path):
    return path.read_text(encoding="utf-8")


def read_json(path):
    return json.loads(read_text(path))


def run(*arguments):
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def run_command(name, *arguments):
    """Run a command with `--json`, and check that its document has the keys that it was released with."""
    document = run_json(*name.split(), *arguments)
    assert set(read_json(FORMAT_1 / "json-keys.json")[name]) <= set(document)
    return document


def unpacked(bundle, folder):
    """The study in a bundle."""
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(folder)
    return folder / "data"


def assert_same_file(found, released):
    assert found.read_bytes().split(b"\n") == released.read_bytes().split(b"\n"), released.name
