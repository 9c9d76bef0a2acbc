"""The kit's standard wordings and word lists. They are defaults of format 1, so they must never change."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from prereg.protocol.model import Injection, Wording
from prereg.protocol.shipped_files import shipped_json


def standard_wordings() -> tuple[Wording, ...]:
    return msgspec.convert(shipped_json("standard.json")["wordings"], tuple[Wording, ...])


def default_injection() -> Injection:
    return msgspec.convert(shipped_json("standard.json")["injection"], Injection)


def is_standard(wordings: Sequence[Wording]) -> bool:
    """Whether these are the standard questions, whatever their ids and order."""
    ours, theirs = ({replace(each, id="") for each in group} for group in (standard_wordings(), wordings))
    return ours == theirs
