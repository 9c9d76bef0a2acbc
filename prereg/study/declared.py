"""Deviations that no file shows, in the authors' own words."""

import re

from prereg.files.limits import MIB
from prereg.files.text import read_text
from prereg.study.layout import Study

DECLARED_FILE = "deviations.json"


def read_declared(study: Study, format: int) -> tuple[str, ...]:
    """One for each paragraph. A format-1 report has no place for them."""
    if format == 1 or not study.deviations.exists():
        return ()
    paragraphs = re.split(r"\n\s*\n", read_text(study.deviations, MIB))
    return tuple(" ".join(words) for words in map(str.split, paragraphs) if words)
