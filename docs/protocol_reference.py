"""Write docs/protocol.md from the schema: python docs/protocol_reference.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prereg.protocol.formats import FORMATS, NEWEST_FORMAT

ROOT = Path(__file__).parents[1]
INTRODUCTION = """# The protocol

This page is generated from the schema of format 2, the one that `prereg init` writes, by
`python docs/protocol_reference.py`.

Whatever can change a result is in the protocol, and unknown keys are refused. A list marked "or file" may be
written `{"file": "words.txt"}`, with the path relative to the protocol. The file holds a JSON list, or one
entry on each line, as plain text or as a JSON object. The lock holds the entries.
The kit's own lists are in `protocol/2/standard.json`. [Your own states](states.md) explains `directions`,
[Served models](served.md) `served`, [The beacon](beacon.md) `beacon`, and [Further measures](measures.md)
`yes_no`, `noticing` and `dialogue`. "The essay" is [the source of the two tests](scope.md).

A protocol of format 1 goes on working, with [its own rules](method-1.md) and the defaults of
`protocol/1/schema.json`. It lacks `instruction`, `questions`, `question_id`, `family`, `recipe`, `min_gain`,
`predictions.labels`, `series`, `directions`, `served`, `thinking_marks`, `adapter_subfolder`, `beacon`,
authors as objects, lists of doses and statements as whole questions.
[Moving it to format 2](formats.md) changes several defaults.
"""
BOUNDS = {"exclusiveMinimum": ">", "minimum": "≥", "exclusiveMaximum": "<", "maximum": "≤"}


def values(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(filter(None, map(values, field["anyOf"])))
    if "enum" in field or "const" in field:
        choices = field.get("enum") or [field["const"]]
        return ", ".join(f"`{choice}`" for choice in choices if choice is not None)
    kind = field["type"] if isinstance(field["type"], str) else field["type"][0]
    if kind == "array":
        return f"list of {field['minItems']} to {field['maxItems']}" + ", or file" * ("properties" in field)
    limits = [f"{sign} {field[key]}" for key, sign in BOUNDS.items() if key in field]
    return "" if kind == "null" else ", ".join([kind, *limits])


def sections(schema: dict[str, Any], path: str = "") -> Iterator[str]:
    lines = [f"## `{path}`" if path else "## Top level", "", "| key | values | default | meaning |"]
    lines.append("| --- | --- | --- | --- |")
    for key, field in schema["properties"].items():
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        default = "required" if key in schema.get("required", ()) else default
        lines.append(f"| `{key}` | {values(field) or '`null`'} | {default} | {field['description']} |")
    yield "\n".join(lines) + "\n"
    for key, field in schema["properties"].items():
        inner, name = (field["items"], f"{key}[]") if "items" in field else (field, key)
        if path == "subjects[]" and key == "directions":
            continue  # Its directions are as those of `injection`.
        if "properties" in inner and path == "predictions.labels":
            # The three labels take the same keys.
            yield from sections(inner, f"{path}.LABEL") if key == "claim" else ()
        elif "properties" in inner:
            yield from sections(inner, f"{path}.{name}".lstrip("."))


def page() -> str:
    return "\n".join([INTRODUCTION, *sections(FORMATS[NEWEST_FORMAT].full_schema())])


if __name__ == "__main__":
    (ROOT / "docs" / "protocol.md").write_text(page(), encoding="utf-8")
