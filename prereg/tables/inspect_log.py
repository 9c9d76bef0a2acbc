"""Inspect AI logs, as .eval or .json: one row for each answer of each sample in each epoch."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, field

from prereg.errors import InputError
from prereg.files.limits import TABLE_BYTES, TABLE_ROW_CHARACTERS
from prereg.files.strict_json import parse_data
from prereg.files.text import too_large
from prereg.tables.archive import Archive
from prereg.tables.json_rows import Record
from prereg.tables.log_fields import GREEDY, carried, checked
from prereg.tables.rows import Source

_TOOL = "Inspect"
# The first is written when a run ends, the second when it starts.
_HEADERS = ("header.json", "_journal/start.json")
_ATTACHMENT = "attachment://"


class _Part(Struct):
    type: str
    text: str = ""


class _Message(Struct):
    role: str
    content: str | list[_Part]


class _Choice(Struct):
    message: _Message
    stop_reason: str = "unknown"


class _Output(Struct):
    choices: list[_Choice] = []
    error: Any = None


class _Sample(Struct):
    id: int | str
    epoch: int
    messages: list[_Message] = []
    output: _Output = field(default_factory=_Output)
    metadata: dict[str, Any] | None = None
    attachments: dict[str, str] = {}
    uuid: str | None = None
    error: Any = None
    invalidation: Any = None

    def text(self, message: _Message) -> str:
        """Without reasoning. Long texts may be stored once and referred to."""
        content = message.content
        parts = [content] if isinstance(content, str) else [p.text for p in content if p.type == "text"]
        return "\n".join(
            self.attachments.get(part.removeprefix(_ATTACHMENT), part)
            if part.startswith(_ATTACHMENT)
            else part
            for part in parts
        )


class _Config(Struct):
    temperature: float | None = None


class _Eval(Struct):
    model: str
    model_generate_config: _Config = field(default_factory=_Config)


class _Plan(Struct):
    config: _Config = field(default_factory=_Config)


class _Header(Struct):
    eval: _Eval
    plan: _Plan = field(default_factory=_Plan)
    status: str = "started"


def is_inspect_log(value: object) -> bool:
    return isinstance(value, dict) and "version" in value and isinstance(value.get("eval"), dict)


def is_inspect_archive(archive: Archive) -> bool:
    return any(name in archive.names for name in _HEADERS)


def _answers(sample: _Sample, model: str) -> Iterator[dict[str, Any]]:
    asked = [message for message in sample.messages if message.role in ("system", "user")]
    *context, question = [sample.text(message) for message in asked] or [""]
    for number, choice in enumerate(sample.output.choices, 1):
        yield {
            "subject": model,
            **carried(sample.metadata or {}),
            "context": "\n".join(context),
            "question": question,
            "answer": sample.text(choice.message),
            "ending": "length" if choice.stop_reason in ("max_tokens", "model_length") else "end",
            "sample": sample.id,
            "epoch": sample.epoch,
            "draw_id": f"{sample.uuid}/{number}" if sample.uuid else None,
        }


def inspect_answers(source: Source, header: object, samples: Iterable[object]) -> Iterator[Record]:
    source.unit = "sample"
    log = checked(header, _Header, source.name, _TOOL)
    if log.status != "success":
        source.notes.append(f"{source.name} is from a run that did not finish (status: {log.status}).")
    temperature = log.plan.config.temperature
    if (log.eval.model_generate_config.temperature if temperature is None else temperature) == 0:
        source.notes.append(f"{source.name} {GREEDY}")
    number = failed = 0
    for number, value in enumerate(samples, 1):
        sample = checked(value, _Sample, source.place(number), _TOOL)
        if sample.error or sample.output.error or sample.invalidation or not sample.output.choices:
            failed += 1
        else:
            yield from ((number, answer) for answer in _answers(sample, log.eval.model))
    if failed:
        source.notes.append(
            f"{source.name}: {failed:,} of {number:,} samples failed, were invalidated or have no answer, "
            "and are left out."
        )


def inspect_archive_answers(source: Source, archive: Archive) -> Iterator[Record]:
    def read(member: str) -> Any:
        content = archive.read(member, TABLE_ROW_CHARACTERS)
        return parse_data(content.decode(errors="replace"), f"{member} in {source.name}")

    if archive.unpacked_bytes > TABLE_BYTES:
        raise too_large(f"{source.name}, unpacked,", TABLE_BYTES)
    members = [name for name in archive.names if name.startswith("samples/") and name.endswith(".json")]
    if any(name.endswith("/skeleton.json") for name in members):
        raise InputError(
            f"{source.name} stores its samples in chunks. Use the log from before that conversion."
        )
    header = next(name for name in _HEADERS if name in archive.names)
    return inspect_answers(source, read(header), map(read, members))
