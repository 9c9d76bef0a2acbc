"""What all figures share. One unit is one CSS pixel on the printed page."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from prereg.reporting.characters import reveal_hidden
from prereg.reporting.numbers import shortened

T = TypeVar("T")

WIDTH = 640
# An SVG cannot break across pages, so a longer figure is drawn in several parts.
ROWS_PER_PART = 36

INK, MUTED, RULE, WASH = "#1b2430", "#5b6573", "#c9ced6", "#eef1f5"
# From Okabe and Ito's palette for colour-blind readers. Colour never carries a meaning alone.
LABEL_COLOURS = {"claim": "#c65400", "hedge": "#0072b2", "denial": "#00835f", "other": "#6f7782"}

_EM_WIDTHS = dict.fromkeys("ijlft.,:-' ", 0.38) | dict.fromkeys("mwMW…@%", 1.0)


@dataclass(frozen=True)
class Scale:
    """Maps `low` to `left` and `high` to `right`. Values beyond either end stay at that end."""

    low: float
    high: float
    left: float
    right: float

    def x(self, value: float) -> float:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return round(self.left + share * (self.right - self.left), 1)

    @property
    def ticks(self) -> list[float]:
        rough = (self.high - self.low) / 6
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [round(count * step, 10) + 0.0 for count in range(first, last + 1)]


def text_width(text: str, size: float) -> float:
    """An estimate that errs on the wide side, since the font depends on the machine."""
    return size * sum(
        1.0
        if unicodedata.east_asian_width(character) in "WF"
        else _EM_WIDTHS.get(character, 0.74 if character.isupper() else 0.62)
        for character in text
    )


def fitted(text: str, room: float, size: float) -> str:
    text = reveal_hidden(text)
    length = min(len(text), int(room / (0.38 * size)))
    while length > 3 and text_width(shortened(text, length), size) > room:
        length -= 1
    return shortened(text, length)


def in_parts(items: Sequence[T], most: int) -> Iterator[Sequence[T]]:
    """As few parts as will do, of nearly equal length."""
    size = math.ceil(len(items) / math.ceil(len(items) / most)) if items else 1
    for start in range(0, len(items), size):
        yield items[start : start + size]
