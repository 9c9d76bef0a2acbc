"""Excel workbooks: the one visible sheet that has the header."""

import math
import re
import warnings
import zlib
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any, BinaryIO
from zipfile import BadZipFile

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from prereg.errors import InputError
from prereg.files.limits import WORKBOOK_BYTES
from prereg.files.text import too_large
from prereg.tables.archive import Archive
from prereg.tables.header import HEADER_SEARCH_LINES, Line, find_header, named_rows, no_header
from prereg.tables.rows import Columns, Row, Source

_LAST_ROW = 2**20
_MERGE = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]+[0-9]+:[A-Z]+[0-9]+)")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
# openpyxl lets the errors of its parsers through as they are.
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, SyntaxError, LookupError, ValueError, TypeError)


def _value(value: Any, formula: Any) -> Any:
    # Text that begins with "=" is stored as a formula, which then has no result or an error.
    if isinstance(formula, str) and (value is None or str(value).startswith("#")):
        value = formula
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if value is None or (isinstance(value, int | float) and math.isfinite(value)):
        return value
    return str(value)


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    # Many programs write a wrong size into the sheet.
    sheet.reset_dimensions()
    return islice(sheet.iter_rows(values_only=True), _LAST_ROW)


def _lines(sheet: Any, stream: BinaryIO, archive: Archive) -> Iterator[Line]:
    """A cell that is merged down several rows, as pandas writes an index, counts for each of them."""
    markup = archive.read(sheet._worksheet_path, WORKBOOK_BYTES)
    merged: dict[int, list[tuple[int, int]]] = {}
    for reference in _MERGE.findall(markup):
        left, top, _, bottom = (bound or 0 for bound in range_boundaries(reference.decode()))
        merged.setdefault(top, []).append((left - 1, bottom))
    formulas: Iterator[tuple[Any, ...]] = repeat(())
    if _FORMULA.search(markup):
        formulas = _cells(load_workbook(stream, read_only=True)[sheet.title])
    del markup
    held: dict[int, tuple[Any, int]] = {}
    for number, (values, written) in enumerate(zip(_cells(sheet), formulas, strict=False), 1):
        cells = list(map(_value, values, chain(written, repeat(None))))
        for column, (value, bottom) in held.items():
            if number <= bottom and column < len(cells):
                cells[column] = value
        held |= {left: (cells[left], bottom) for left, bottom in merged.get(number, ()) if left < len(cells)}
        while cells and cells[-1] is None:
            cells.pop()
        yield number, cells


def _rows(source: Source, stream: BinaryIO, archive: Archive, columns: Columns) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which play no part
        book = load_workbook(stream, read_only=True, data_only=True)
    seen: list[Line] = []
    tables = {}
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            lines = _quietly(_lines(sheet, stream, archive))
            head = list(islice(lines, HEADER_SEARCH_LINES))
            seen += head
            if header := find_header(head, columns):
                tables[sheet.title] = (header, chain(head[header[0] :], lines))
    if not tables:
        raise no_header(source, seen, columns)
    if len(tables) > 1:
        titles = ", ".join(map(repr, tables))
        raise InputError(f"{source.name} has such a table on each of the sheets {titles}. Keep one of them.")
    ((header, body),) = tables.values()
    yield from named_rows(source, header, body, columns)


def _quietly(lines: Iterator[Line]) -> Iterator[Line]:
    while True:
        with warnings.catch_warnings(action="ignore"):
            batch = list(islice(lines, HEADER_SEARCH_LINES))
        if not batch:
            return
        yield from batch


def workbook_rows(source: Source, stream: BinaryIO, archive: Archive, columns: Columns) -> Iterator[Row]:
    source.unit = "row"
    if archive.unpacked_bytes > WORKBOOK_BYTES:
        raise too_large(f"{source.name}, unpacked,", WORKBOOK_BYTES)
    try:
        yield from _rows(source, stream, archive, columns)
    except _DAMAGE as error:
        raise InputError(f"{source.name} is a damaged workbook ({error}). Save it again.") from None
