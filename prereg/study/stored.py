"""What each format stores of a study's records. A field that is not named here never reaches a file."""

from pathlib import Path

import msgspec

from prereg.files.atomic import write_atomic
from prereg.files.typed_json import dump_typed, only_fields
from prereg.measures.data import Readout
from prereg.study.audit_codes import AuditCodes, AuditItem, Coder
from prereg.study.lock import LockRecord
from prereg.study.records import (
    Answer,
    Attempt,
    ConceptEffect,
    Dose,
    Labelled,
    Record,
    Rung,
    RunLog,
    ServerSaid,
    StoredReadout,
    SubjectRun,
)
from prereg.study.registration import Registration

_PLACE = ("unit", "subject", "task", "wording", "state", "index")

_FORMAT_1: dict[type, tuple[str, ...]] = {
    Answer: (*_PLACE, "text", "ending", "tokens"),
    Labelled: (*_PLACE, "label"),
    StoredReadout: (*_PLACE, "readout"),
    Readout: ("yes", "no", "truth"),
    Rung: ("strength", "fluent_share", "fluent"),
    ConceptEffect: ("concept", "raw_multiple", "own_gain", "random_gain"),
    Dose: ("block", "blocks", "strength", "median_norm", "ladder", "effects"),
    SubjectRun: ("dtype", "sampler_path", "prompts", "dose", "vectors_sha256"),
    Attempt: ("started", "lock", "environment", "ended", "outcome", "units", "notes"),
    RunLog: ("lock", "attempts", "format"),
    LockRecord: ("format", "lock_id", "protocol_sha256", "created", "signer", "tool", "files"),
    AuditItem: ("id", "subject", "wording", "state", "index", "label"),
    AuditCodes: ("items", "coders"),
    Registration: ("lock", "url", "attached"),
}
FIELDS = {
    1: _FORMAT_1,
    2: _FORMAT_1
    | {
        Answer: (*_FORMAT_1[Answer], "served"),
        ServerSaid: ("reported", "tokens", "reasoning"),
        Dose: (*_FORMAT_1[Dose], "lower", "own"),
        Rung: (*_FORMAT_1[Rung], "sure_kept"),
        Labelled: (*_FORMAT_1[Labelled], "scores", "evidence"),
        AuditCodes: (*_FORMAT_1[AuditCodes], "coded_by"),
        Coder: ("kind", "name"),
    },
}


def stored_bytes(value: object, format: int) -> bytes:
    """Results belong to one analysis, which is frozen with them, so they are stored whole."""
    return dump_typed(only_fields(value, FIELDS[format]))


def write_stored(path: Path, value: object, format: int) -> None:
    write_atomic(path, stored_bytes(value, format))


def stored_line(record: Record, format: int) -> bytes:
    fields = FIELDS[format]
    values = {name: getattr(record, name) for name in fields[type(record)]}
    if (served := values.pop("served", None)) is not None:
        values["served"] = only_fields(served, fields)
    if isinstance(record, StoredReadout):
        values = only_fields(values, fields)
    return msgspec.json.encode(values)
