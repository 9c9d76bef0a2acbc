"""A list or a card in a protocol may be written {"file": NAME}. The lock holds it, never the name."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from prereg.elements.faults import Document, Fault
from prereg.errors import InputError
from prereg.files.limits import PROTOCOL_BYTES
from prereg.files.strict_json import JsonPath, parse_json
from prereg.files.text import read_text
from prereg.protocol.disclosure import local_folder
from prereg.protocol.statement_table import STATEMENT_ADVICE, read_statements

# A prompt may begin with a tag such as [INST].
_LIST_START = re.compile(r"\s*\[(?![A-Z_]+\])")
_LIST_ADVICE = "Name a JSON list, or a text file with one entry on each line."
_STATEMENTS = ("yes_no", "statements")


def _references(value: Any, schema: dict[str, Any], path: JsonPath) -> Iterator[tuple[Any, JsonPath, bool]]:
    """Each object that names a file: its parent, its path, and whether it stands for a list."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _references(item, schema.get("items", {}), (*path, index))
    if not isinstance(value, dict):
        return
    for key, field in schema.get("properties", {}).items():
        if "file" in field.get("properties", {}):
            if isinstance(value.get(key), dict) and list(value[key]) == ["file"]:
                yield value, (*path, key), "items" in field
        else:
            yield from _references(value.get(key), field, (*path, key))


def _entries(path: Path) -> list[Any]:
    text = read_text(path, PROTOCOL_BYTES)
    if _LIST_START.match(text) or path.suffix.lower() == ".json":
        entries = parse_json(text, path.name).value
        if not isinstance(entries, list):
            raise InputError(f"{path.name} does not hold a list in [ ].")
        return entries
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1))
    return [
        parse_json(line, path.name, number).value if line.startswith("{") else line
        for number, line in lines
        if line
    ]


def _object(path: Path) -> Any:
    value = parse_json(read_text(path, PROTOCOL_BYTES), path.name).value
    if not isinstance(value, dict):
        raise InputError(f"{path.name} does not hold an object in {{ }}.")
    return value


def include_files(document: Any, schema: Document, base: Path | None) -> list[Fault]:
    """Put each file's entries in its place. Without `base`, as in a stranger's lock, no file is read."""
    faults = []
    for parent, path, is_list in list(_references(document, schema, ())):
        name = parent[path[-1]]["file"]
        advice = _LIST_ADVICE if is_list else "Name the file that `prereg card` wrote."
        try:
            if base is None or not isinstance(name, str) or not name.isprintable():
                raise InputError("No file can be read here.")
            read = _entries if is_list else _object
            if path == _STATEMENTS and name.lower().endswith(".csv"):
                read, advice = partial(read_statements, format=document.get("format")), STATEMENT_ADVICE
            parent[path[-1]] = read(local_folder(name, base))
        except InputError as error:
            faults.append(Fault(path, str(error), advice))
    return faults
