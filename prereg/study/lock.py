"""The lock folder. lock.json holds the hash of every other file there; trust/ checks its signature."""

import re
from dataclasses import dataclass
from pathlib import Path

from prereg.errors import CheckError, InputError
from prereg.files.digests import sha256_bytes, sha256_file
from prereg.files.typed_json import read_typed
from prereg.protocol.model import FORMAT
from prereg.protocol.plan import Plan, lock_id, parse_plan

PLAN_FILE = "protocol.json"
RECORD_FILE = "lock.json"
SIGNATURE_FILE = "lock.json.sig"
CERTIFICATE_FILE = "signer.crt"
TIMESTAMP_FILE = "lock.json.tst"
FORECAST_FILE = "forecast.json"

_INSIDE = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)


@dataclass(frozen=True)
class LockRecord:
    """lock.json. `files` maps paths in the lock folder, the plan among them, to their SHA-256."""

    format: int
    lock_id: str
    protocol_sha256: str
    created: str
    signer: str
    tool: str
    files: dict[str, str]


@dataclass(frozen=True)
class _Versioned:
    format: int


@dataclass(frozen=True)
class Lock:
    plan: Plan
    sha256: str
    record: LockRecord

    @property
    def id(self) -> str:
        return lock_id(self.sha256)


def read_lock(folder: Path) -> Lock:
    """Open a lock, and check that its files are those that lock.json lists."""
    if not folder.is_dir():
        raise InputError(f"There is no lock in {folder.parent}. Run `prereg lock protocol.json` there first.")
    if (version := read_typed(folder / RECORD_FILE, _Versioned).format) != FORMAT:
        raise CheckError(f"This lock has format {version}; this prereg reads {FORMAT}. Use a newer release.")
    record = read_typed(folder / RECORD_FILE, LockRecord)
    for name, digest in (record.files | {PLAN_FILE: record.protocol_sha256}).items():
        if not _INSIDE.fullmatch(name):
            raise CheckError(f"lock.json lists {name!r}, which is not a file in the lock folder.")
        if not (folder / name).is_file():
            raise CheckError(f"lock/{name} is missing. Restore it from a copy.")
        if sha256_file(folder / name) != digest:
            raise CheckError(f"lock/{name} has changed since it was locked. Restore it from a copy.")
    content = (folder / PLAN_FILE).read_bytes()
    sha256 = sha256_bytes(content)
    if record.lock_id != lock_id(sha256) or record.files.get(PLAN_FILE) != sha256:
        raise CheckError("lock.json names another plan than lock/protocol.json. Restore it from a copy.")
    return Lock(parse_plan(content), sha256, record)
