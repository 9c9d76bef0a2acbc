"""A check of the judge's labels: the sample, and how it was coded."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from prereg.elements.labels import Label
from prereg.files.digests import sha256_bytes, sha256_file
from prereg.files.typed_json import read_typed
from prereg.study.layout import Study

AUDIT_FILE = "audit.json"


@dataclass(frozen=True)
class AuditItem:
    """One sampled answer. Coders see `id` and nothing else of this; `label` is the judge's."""

    id: str
    subject: str
    wording: str
    state: str
    index: int
    label: Label


CoderKind = Literal["person", "model"]


@dataclass(frozen=True)
class Coder:
    """What the authors say of one coder. Only a model has a `name`."""

    kind: CoderKind | None = None
    name: str | None = None


@dataclass(frozen=True)
class AuditCodes:
    """Each of `coders` maps item ids to labels. `coded_by` is in their order; format 1 stores none."""

    items: tuple[AuditItem, ...]
    coders: tuple[dict[str, Label], ...]
    coded_by: tuple[Coder, ...] = ()

    @property
    def coded(self) -> int:
        """The answers that anyone coded."""
        return len({item for coder in self.coders for item in coder})

    @property
    def who(self) -> tuple[Coder, ...]:
        """One for each of `coders`."""
        return (*self.coded_by, *[Coder()] * len(self.coders))[: len(self.coders)]


def run_digest(study: Study) -> str:
    return sha256_bytes((sha256_file(study.answers) + sha256_file(study.labels)).encode())


def audit_file(study: Study, digest: str) -> Path:
    """Named after the run's digest, so that codes never attach to the answers of a later run."""
    return study.audit / f"codes-{digest[:16]}.json"


def read_audit(study: Study) -> AuditCodes | None:
    """The codes imported for this run; None until a sheet has been imported."""
    if not study.audit.is_dir():
        return None
    path = audit_file(study, run_digest(study))
    codes = read_typed(path, AuditCodes) if path.exists() else None
    return codes if codes and codes.coders else None
