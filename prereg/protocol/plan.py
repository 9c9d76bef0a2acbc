"""A plan is what a lock fixes: the resolved protocol, its pins and its lineage.

Stored as lock/protocol.json: the protocol's keys, with `pins`, `amends` and `replicates` beside them.
"""

from dataclasses import dataclass
from typing import Any

import msgspec
import rfc8785

from prereg.errors import CheckError, InputError
from prereg.files.limits import PROTOCOL_BYTES
from prereg.files.strict_json import JsonDocument, parse_json
from prereg.protocol.model import Protocol

LOCK_ID_LENGTH = 16


@dataclass(frozen=True, slots=True)
class SourcePin:
    """The exact files of a model or adapter. A local folder has no revision."""

    revision: str | None
    files: dict[str, str]


@dataclass(frozen=True, slots=True)
class SubjectPins:
    model: SourcePin
    adapter: SourcePin | None
    chat_template_sha256: str | None


@dataclass(frozen=True, slots=True)
class JudgePins:
    """`model` is the built-in judge's encoder or the protocol's judge; `accuracy` is its measured card."""

    version: str
    model: str
    source: SourcePin
    adapter_sha256: str | None = None
    accuracy: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Pins:
    subjects: dict[str, SubjectPins]
    judge: JudgePins
    sampler: int
    analysis: int


@dataclass(frozen=True, slots=True)
class Amendment:
    """`lock` is the parent's full SHA-256; `answers` is how many existed when it was amended."""

    lock: str
    reason: str
    answers: int


@dataclass(frozen=True, slots=True)
class Replication:
    """`lock` is the original's full SHA-256; `replicator` is a fingerprint, and enters every stream."""

    lock: str
    replicator: str


@dataclass(frozen=True, slots=True)
class Plan:
    protocol: Protocol
    pins: Pins
    amends: Amendment | None = None
    replicates: Replication | None = None

    @property
    def replicator(self) -> str:
        return self.replicates.replicator if self.replicates else ""


def plan_document(plan: Plan) -> dict[str, Any]:
    document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(plan))
    return document.pop("protocol") | document  # type: ignore[no-any-return]


def canonical_bytes(plan: Plan) -> bytes:
    return rfc8785.dumps(plan_document(plan))


def lock_id(plan_sha256: str) -> str:
    return plan_sha256[:LOCK_ID_LENGTH]


def parse_plan(content: bytes) -> Plan:
    """Read a locked plan. It may be a stranger's, so it passes the same validation as a protocol."""
    # jsonschema is slow to import, and most users of a Plan never parse one.
    from prereg.protocol.reader import resolve_protocol

    try:
        if len(content) > 2 * PROTOCOL_BYTES:
            raise InputError("it is over the size limit.")
        document = parse_json(content.decode(), "the plan").value
        if not isinstance(document, dict):
            raise InputError("it is not a JSON object.")
        beside = {key: document.pop(key, None) for key in ("pins", "amends", "replicates")}
        protocol = resolve_protocol(JsonDocument(document, {}), "the plan")
        plan = msgspec.convert({"protocol": msgspec.to_builtins(protocol), **beside}, Plan)
    except (InputError, UnicodeDecodeError, msgspec.ValidationError) as error:
        raise CheckError(f"lock/protocol.json is not a valid plan: {error}") from None
    if set(plan.pins.subjects) != {subject.name for subject in protocol.subjects}:
        raise CheckError("lock/protocol.json is not a valid plan: its pins do not match its subjects.")
    return plan
