"""Estimates with their intervals, one to a row, against thresholds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from prereg.reporting.figures.canvas import INK, ROWS_PER_PART, WIDTH, Scale, fitted, in_parts, text_width
from prereg.reporting.numbers import Estimate, interval, setting

_ROW, _LINE, _TEXT = 17, 11, 9.5
# Fixed, so that figures set one above another line up.
_NOTE_X = WIDTH - 140


@dataclass(frozen=True)
class Row:
    """`hollow` greys a number that decides nothing. A row with no value shows only its short note."""

    label: str
    value: Estimate | None
    note: str = ""
    colour: str = INK
    hollow: bool = False


@dataclass(frozen=True)
class Threshold:
    value: float
    label: str


@dataclass(frozen=True)
class Mark:
    """A drawn row. An open end is an interval that goes on beyond the axis."""

    row: Row
    y: float
    label: str
    numbers: str = ""
    span: tuple[float, float] | None = None
    point: float | None = None
    open_left: bool = False
    open_right: bool = False


@dataclass(frozen=True)
class Line:
    x: float
    label_y: float
    label: str


@dataclass(frozen=True)
class Forest:
    title: str
    scale: Scale
    marks: list[Mark]
    lines: list[Line]
    top: float
    bottom: float
    note_x: float


def _mark(row: Row, y: float, scale: Scale, against: Sequence[float]) -> Mark:
    label = fitted(row.label, scale.left - 12, _TEXT)
    if row.value is None:
        return Mark(row, y, label)
    low = -math.inf if row.value.low is None else row.value.low
    high = math.inf if row.value.high is None else row.value.high
    estimate = row.value.estimate
    point = scale.x(estimate) if estimate is not None and scale.low <= estimate <= scale.high else None
    span = (scale.x(low), scale.x(high))
    return Mark(row, y, label, interval(row.value, against), span, point, low < scale.low, high > scale.high)


def _lines(thresholds: Sequence[Threshold], scale: Scale) -> list[Line]:
    """Labels climb in steps, each to the right of its line, so that close thresholds stay legible."""
    ordered = sorted(thresholds, key=lambda threshold: threshold.value)
    return [
        Line(scale.x(mark.value), 9 + _LINE * level, f"{mark.label} {setting(mark.value)}")
        for level, mark in enumerate(ordered)
    ]


def forest(
    title: str, rows: Sequence[Row], low: float, high: float, thresholds: Sequence[Threshold] = ()
) -> list[Forest]:
    """`title` names the axis, which runs from `low` to `high` and widens to hold every threshold."""
    against = [threshold.value for threshold in thresholds]
    labels = max((text_width(row.label, _TEXT) for row in rows), default=0)
    numbers = max((text_width(interval(row.value, against), _TEXT) for row in rows if row.value), default=0)
    right = _NOTE_X - max(numbers, 120) - 16
    scale = Scale(min([low, *against]), max([high, *against]), 130 if labels < 118 else 180, right)
    top = 4 + _LINE * len(thresholds)
    return [
        Forest(
            title,
            scale,
            [_mark(row, top + _ROW * (place + 0.5), scale, against) for place, row in enumerate(part)],
            _lines(thresholds, scale),
            top,
            top + _ROW * len(part) + 2,
            _NOTE_X,
        )
        for part in in_parts(rows, ROWS_PER_PART)
    ]
