"""Tables in JSON: one object a line, a list of objects, or the layouts of pandas' `to_json`."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from prereg.errors import InputError
from prereg.files.strict_json import parse_data
from prereg.tables.rows import Columns, Row, Source

Record = tuple[int, Any]


def starts_json_lines(line: str) -> bool:
    try:
        return line.lstrip().startswith("{") and isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def line_records(source: Source, lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        # Files that were joined end to end keep each one's byte order mark.
        if text := line.strip().lstrip("\ufeff"):
            yield number, parse_data(text, source.name, number)


def _from_columns(name: str, value: dict[str, Any]) -> list[dict[str, Any]]:
    keyed = {
        key: cells if isinstance(cells, dict) else dict(enumerate(cells)) for key, cells in value.items()
    }
    index = next(iter(keyed.values())).keys()
    if any(cells.keys() != index for cells in keyed.values()):
        raise InputError(f"{name} has columns of different lengths. Give each a value for every row.")
    return [{key: cells[row] for key, cells in keyed.items()} for row in index]


def unpack(source: Source, record: Record, columns: Columns) -> Iterable[Record]:
    """The rows of a file that is a single JSON value."""
    value = record[1]
    if isinstance(value, dict) and columns.fits(value):
        if all(isinstance(cells, list | dict) for cells in value.values()):
            value = _from_columns(source.name, value)
    elif isinstance(value, dict) and isinstance(value.get("data"), list):
        titles, value = value.get("columns"), value["data"]
        if isinstance(titles, list) and all(isinstance(row, list) for row in value):
            value = [dict(zip(map(str, titles), row, strict=False)) for row in value]
    if not isinstance(value, list):
        return [record]
    source.unit = "item"
    return enumerate(value, 1)


def record_rows(source: Source, records: Iterable[Record], columns: Columns) -> Iterator[Row]:
    keys: tuple[str, ...] | None = None
    names: dict[str, str] = {}
    for number, value in records:
        if not isinstance(value, dict):
            raise InputError(f"{source.place(number)}: this is not a JSON object. {columns.needs()}")
        if tuple(value) != keys:
            keys = tuple(value)
            if not columns.fits(keys):
                missing = ", ".join(columns.shortfall(keys))
                raise InputError(f"{source.place(number)}: there is no key {missing}. {columns.needs()}")
            names = columns.locate(keys, source.place(number))
        yield Row(source, number, value, names)
