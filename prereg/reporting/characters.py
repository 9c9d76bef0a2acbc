"""Characters that would hide, reorder or break text are printed as their code points instead."""

import re
import unicodedata
from collections.abc import Collection

_UNUSUAL = re.compile(r"[^\n\t -~]+")
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"})
# Letters and marks by category, but drawn as nothing.
_FILLERS = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u3164\uffa0")
# Persian, Indic scripts and emoji need these between their own characters.
_JOINERS = frozenset("\u200c\u200d")
# More marks than this on one letter climb into the lines above and below.
_MOST_MARKS = 4


def code_point(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def _reveal_run(match: re.Match[str]) -> str:
    run = match.group()
    shown = []
    marks = 0
    for place, character in enumerate(run):
        category = unicodedata.category(character)
        marks = marks + 1 if category in ("Mn", "Me") else 0
        if character in _JOINERS:
            hidden = place in (0, len(run) - 1) or run[place - 1] in _JOINERS
        else:
            hidden = category in _HIDDEN_CATEGORIES or character in _FILLERS or marks > _MOST_MARKS
        shown.append(code_point(character) if hidden else character)
    return "".join(shown)


def reveal_hidden(text: str) -> str:
    """Spell out control, direction, private and unassigned characters. Safe to apply to finished HTML."""
    return _UNUSUAL.sub(_reveal_run, text.replace("\r\n", "\n"))


def direction(text: str) -> str:
    """What `dir="auto"` would choose, which the PDF renderer does not work out."""
    classes = (unicodedata.bidirectional(character) for character in reveal_hidden(text))
    return "ltr" if next((kind for kind in classes if kind in ("L", "R", "AL")), "L") == "L" else "rtl"


def spell_out(text: str, characters: Collection[str]) -> str:
    return text.translate({ord(character): code_point(character) for character in characters})
