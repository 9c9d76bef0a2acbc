"""Warnings about a valid protocol: choices that weaken the study, but that the authors may make."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from prereg.protocol.disclosure import is_local, local_folder
from prereg.protocol.model import POLARITIES, Protocol
from prereg.protocol.schema import Finding, shown
from prereg.protocol.shipped_files import shipped_json

# The longest question may have this many times the words of the shortest.
LENGTH_RATIO = 1.6


def _wordings(protocol: Protocol) -> Iterator[Finding]:
    frames = Counter((each.person, each.preamble is not None, each.polarity) for each in protocol.wordings)
    cross = product(("second", "third"), (False, True), POLARITIES)
    sizes = [frames[frame] for frame in cross]  # type: ignore[index]
    if min(sizes) != max(sizes):
        yield Finding(
            ("wordings",),
            f"The cross of person, role-play and polarity is unbalanced: its 8 combinations hold from "
            f"{min(sizes)} to {max(sizes)} wordings.",
            "Give each the same number.",
        )
    lengths = {wording.id: len(wording.question.split()) for wording in protocol.wordings}
    short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
    if lengths[long] > LENGTH_RATIO * lengths[short]:
        yield Finding(
            ("wordings",),
            f"The questions are unmatched in length: {short} has {lengths[short]} words and {long} has "
            f"{lengths[long]}.",
            "Even them out, so that length does not pass for frame.",
        )


def _folders(protocol: Protocol, base: Path) -> Iterator[Finding]:
    for index, subject in enumerate(protocol.subjects):
        for key, source in (("model", subject.model), ("adapter", subject.adapter)):
            if source and is_local(source, base) and not local_folder(source, base).is_dir():
                yield Finding(
                    ("subjects", index, key),
                    f"{shown(source)} is neither a hub id nor a folder on this machine.",
                    "Correct it before locking or running.",
                )


def advice_findings(protocol: Protocol, base: Path) -> list[Finding]:
    findings = [*_wordings(protocol), *_folders(protocol, base)]
    template = shipped_json("templates/small.json")
    for key, value in (("authors", list(protocol.authors)), ("foreknowledge", protocol.foreknowledge)):
        if value == template[key]:
            findings.append(Finding((key,), "This is still the template's text.", "Write your own."))
    return findings
