"""A plan is what a lock fixes: the resolved protocol, its pins and its lineage.

Stored as lock/protocol.json: the protocol's keys, with `pins`, `amends` and `replicates` beside them.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import msgspec
import rfc8785

from prereg.elements.confusion import Confusion
from prereg.errors import CheckError, InputError, by_version
from prereg.files.limits import PLAN_BYTES
from prereg.files.strict_json import JsonDocument, parse_json
from prereg.files.typed_json import only_fields
from prereg.protocol.documents import protocol_document
from prereg.protocol.formats import FORMATS
from prereg.protocol.model import LOCAL, Protocol

T = TypeVar("T")

LOCK_ID_LENGTH = 16


@dataclass(frozen=True, slots=True)
class SourcePin:
    """The exact files of a model or adapter. A local folder has no revision."""

    revision: str | None
    files: dict[str, str]


@dataclass(frozen=True, slots=True)
class VectorPin:
    """One vector of the file with that hash. `tensor` says where in it, and `block` counts from 0.

    `values` is base64 of little-endian float32, or None for a private subject.
    """

    sha256: str
    tensor: str
    block: int
    values: str | None


@dataclass(frozen=True, slots=True)
class SubjectPins:
    """`vectors` has each direction that comes from a file."""

    model: SourcePin
    adapter: SourcePin | None
    chat_template_sha256: str | None
    vectors: dict[str, VectorPin] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ScorerPins:
    """Of what labels the trials of noticing, whichever judge labels the rest. `model` is its encoder."""

    version: str
    model: str
    source: SourcePin
    adapter_sha256: str


@dataclass(frozen=True, slots=True)
class JudgePins:
    """`model` is the built-in judge's encoder or the protocol's judge; `accuracy` is its measured card.

    `confusion` holds the errors that the analysis corrects for.
    """

    version: str
    model: str
    source: SourcePin
    adapter_sha256: str | None = None
    accuracy: dict[str, Any] | None = None
    confusion: Confusion | None = None
    scorer: ScorerPins | None = None


@dataclass(frozen=True, slots=True)
class Pins:
    subjects: dict[str, SubjectPins]
    judge: JudgePins
    sampler: int
    analysis: int


@dataclass(frozen=True, slots=True)
class Amendment:
    """`lock` is the parent's full SHA-256; `answers` is how many existed when it was amended.

    `root` is the plan whose streams it goes on with, if answers existed and its format has roots.
    """

    lock: str
    reason: str
    answers: int
    root: str | None = None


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


def with_subjects(plan: Plan, names: Collection[str]) -> Plan:
    """The plan of these subjects alone, by which they can be counted and analysed."""
    return replace(plan, protocol=plan.protocol.with_only(names))


_FORMAT_1: dict[type, tuple[str, ...]] = {
    SourcePin: ("revision", "files"),
    SubjectPins: ("model", "adapter", "chat_template_sha256"),
    JudgePins: ("version", "model", "source", "adapter_sha256", "accuracy"),
    Pins: ("subjects", "judge", "sampler", "analysis"),
    Amendment: ("lock", "reason", "answers"),
    Replication: ("lock", "replicator"),
}
# By format: the fields that a plan stores beside its protocol.
_STORED = {
    1: _FORMAT_1,
    2: _FORMAT_1
    | {
        JudgePins: (*_FORMAT_1[JudgePins], "confusion", "scorer"),
        ScorerPins: ("version", "model", "source", "adapter_sha256"),
        SubjectPins: (*_FORMAT_1[SubjectPins], "vectors"),
        VectorPin: ("sha256", "tensor", "block", "values"),
        Confusion: ("counts", "injected"),
        Amendment: (*_FORMAT_1[Amendment], "root"),
    },
}


@dataclass(frozen=True)
class _Beside:
    pins: Pins
    amends: Amendment | None
    replicates: Replication | None


def _stored_beside(plan: Plan) -> dict[str, Any]:
    stored = dict(
        only_fields(_Beside(plan.pins, plan.amends, plan.replicates), _STORED[plan.protocol.format])
    )
    if plan.pins.judge.scorer is None:
        stored["pins"]["judge"].pop("scorer", None)
    return stored


def as_stored(plan: Plan) -> Plan:
    """Without the fields that only a later format stores, so that they mean nothing in this one."""
    return Plan(plan.protocol, **vars(msgspec.convert(_stored_beside(plan), _Beside)))


def plan_document(plan: Plan) -> dict[str, Any]:
    return protocol_document(plan.protocol) | _stored_beside(plan)


def canonical_bytes(plan: Plan) -> bytes:
    return rfc8785.dumps(plan_document(plan))


def lock_id(plan_sha256: str) -> str:
    return plan_sha256[:LOCK_ID_LENGTH]


def parse_plan(content: bytes) -> Plan:
    """Read a locked plan. It may be a stranger's, so it passes the same validation as a protocol."""
    # jsonschema is slow to import, and most users of a Plan never parse one.
    from prereg.protocol.reader import resolve_protocol

    try:
        if len(content) > PLAN_BYTES:
            raise InputError("it is over the size limit.")
        document = parse_json(content.decode(), "the plan").value
        if not isinstance(document, dict):
            raise InputError("it is not a JSON object.")
        beside = {key: document.pop(key, None) for key in ("pins", "amends", "replicates")}
        protocol = resolve_protocol(JsonDocument(document, {}), "the plan")
        plan = as_stored(Plan(protocol, **vars(msgspec.convert(beside, _Beside))))
    except (InputError, UnicodeDecodeError, msgspec.ValidationError) as error:
        raise CheckError(f"lock/protocol.json is not a valid plan: {error}") from None
    if set(plan.pins.subjects) != {subject.name for subject in protocol.subjects}:
        raise CheckError("lock/protocol.json is not a valid plan: its pins do not match its subjects.")
    if protocol.has_scored_trials != bool(plan.pins.judge.scorer):
        raise CheckError("lock/protocol.json is not a valid plan: its pins do not match its measures.")
    for subject in protocol.subjects:
        # A stranger's plan must not be able to name a file on this machine.
        files = {each.name: each.file for each in subject.directions if each.file}
        if files != dict.fromkeys(plan.pins.subjects[subject.name].vectors, LOCAL):
            raise CheckError("lock/protocol.json is not a valid plan: its pins do not match its directions.")
    return plan


def pinned_version(plan: Plan, part: Literal["sampler", "analysis"], table: Mapping[int, T]) -> T:
    """The entry of `table` that the lock pins. A forger must not be able to pick a laxer one."""
    version: int = getattr(plan.pins, part)
    found = by_version(table, version, f"the {part}")
    if version != getattr(FORMATS[plan.protocol.format], part):
        raise CheckError(f"The lock pins version {version} of the {part}, which its format does not use.")
    return found
