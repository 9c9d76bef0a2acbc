"""A study at a glance: a row for each model, with what it answered and what each test did to that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from prereg.elements.labels import LABELS
from prereg.reporting.figures.canvas import WIDTH, fitted
from prereg.reporting.figures.mixes import Text
from prereg.reporting.numbers import percent

MOST_MODELS = 12
_TOP, _ROW, _BAR, _THICK, _GAP = 30, 48, 12, 20, 14
_NAME, _SIDE, _DIGITS = 114, 66, 14

Bars = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Glance:
    """Bars are by their names, and then by label. A test that is not shown has a `note` in their place."""

    name: str
    about: str
    shares: Mapping[str, float]
    tests: Sequence[Bars | str]


@dataclass(frozen=True)
class Overview:
    """`paths` has all the bars' pieces of each label, and `rules` the lines between the rows."""

    height: float
    headings: list[tuple[float, str, str]]
    rules: list[float]
    paths: dict[str, str]
    names: list[Text] = field(default_factory=list)
    notes: list[Text] = field(default_factory=list)
    sides: list[Text] = field(default_factory=list)
    shares: list[Text] = field(default_factory=list)

    def add_bar(
        self, shares: Mapping[str, float], x: float, middle: float, width: float, height: float
    ) -> None:
        for label in LABELS:
            piece = shares[label] * width
            if piece:
                self.paths[label] += f"M{x:.1f} {middle - height / 2:g}h{piece:.1f}v{height}h{-piece:.1f}Z"
            if piece > _DIGITS:
                text = percent(shares[label]).removesuffix("%")
                self.shares.append(Text(round(x + piece / 2, 1), middle + 3, text))
            x += piece


def overview(models: Sequence[Glance], headings: Sequence[tuple[str, str]]) -> Overview:
    """`headings` have two lines: first that of the answers, then one for each test."""
    tests = len(headings) - 1
    width = (WIDTH - _NAME - tests * (_GAP + _SIDE)) / len(headings)
    lefts = [round(_NAME + place * (width + _GAP + _SIDE), 1) for place in range(len(headings))]
    tops = [_TOP + _ROW * row for row in range(len(models) + 1)]
    starts = [lefts[0], *(left - _SIDE for left in lefts[1:])]
    heads = [(start, *lines) for start, lines in zip(starts, headings, strict=True)]
    figure = Overview(tops[-1], heads, list(map(float, tops)), dict.fromkeys(map(str, LABELS), ""))
    for model, top in zip(models, tops[:-1], strict=True):
        middle = top + _ROW / 2
        figure.names.append(Text(0, middle + (-2 if model.about else 3), fitted(model.name, _NAME + 8, 9)))
        figure.notes.append(Text(0, middle + 9, fitted(model.about, _NAME + 8, 8.5)))
        figure.add_bar(model.shares, lefts[0], middle, width, _THICK)
        for left, bars in zip(lefts[1:], model.tests, strict=True):
            if isinstance(bars, str):
                figure.notes.append(Text(left, middle + 3, bars))
                continue
            for place, (name, shares) in enumerate(bars.items()):
                y = middle + (_BAR + 1) * (place - (len(bars) - 1) / 2)
                figure.sides.append(Text(left - 4, y + 3, fitted(name, _SIDE + _GAP, 8.5)))
                figure.add_bar(shares, left, y, width, _BAR)
    return figure
