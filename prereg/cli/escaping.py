"""A stranger's text stays text: it cannot repaint the terminal, or start a line that looks like ours."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePath

# Control and bidirectional characters, and those besides the line feed that some readers end a line at.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BEYOND_ASCII = re.compile("[^\x00-\x7e]")
_BREAK = "\\n"


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def terminal_line(text: str) -> str:
    return plain(text).replace("\n", _BREAK)


def quoted_lines(message: str) -> str:
    """Nothing tells a message's own line breaks from those of a name in it, so every later line is marked."""
    first, *rest = plain(message).split("\n")
    return "\n  | ".join([first, *(line.removeprefix("  ") for line in rest)])


def ascii_json(document: str) -> str:
    """The same values, in characters that every console has."""
    return _BEYOND_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], document)


def _with_line_breaks(data: object) -> Iterator[str]:
    import msgspec

    def parts(value: object) -> list[str]:
        # A path is also printed by its name or its folder, and quoted for a shell.
        names = value.parts if isinstance(value, PurePath) else (str(value),)
        return [*names, *(name.replace("'", "'\"'\"'") for name in names), str(value)]

    waiting = [msgspec.to_builtins(data, enc_hook=parts)]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list | tuple):
            waiting += value
        elif isinstance(value, str) and "\n" in value and not value.isspace():
            yield value


def without_breaks_of(data: object, text: str) -> str:
    """Escape the line breaks that came into `text` from a string or a path in `data`, and keep the others."""
    characters = list(text)
    for value in set(_with_line_breaks(data)):
        start = -1
        while (start := text.find(value, start + 1)) >= 0:
            for found in re.finditer("\n", value):
                characters[start + found.start()] = _BREAK
    return "".join(characters)
