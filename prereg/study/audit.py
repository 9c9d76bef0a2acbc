"""A check of the judge's labels by people: what they coded, and what that shows."""

from dataclasses import dataclass
from pathlib import Path

from prereg.files.digests import sha256_bytes, sha256_file
from prereg.files.typed_json import read_typed
from prereg.study.labels import Label
from prereg.study.layout import Study
from prereg.study.results import Interval


@dataclass(frozen=True)
class AuditItem:
    """One sampled answer. Coders see `id` and nothing else of this; `label` is the judge's."""

    id: str
    subject: str
    wording: str
    state: str
    index: int
    label: Label


@dataclass(frozen=True)
class AuditCodes:
    """Each of `coders` maps item ids to labels. Coders are known by their position alone."""

    items: tuple[AuditItem, ...]
    coders: tuple[dict[str, Label], ...]


@dataclass(frozen=True)
class LabelAudit:
    """Of the run's `answers` that the judge gave this label, `coded` were audited. None where undefined."""

    answers: int
    coded: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class FrameAudit:
    """`frame` is person, polarity, preamble or state; `level` is a value of it, such as third or injected."""

    frame: str
    level: str
    coded: int
    agreement: Interval


@dataclass(frozen=True)
class CoderAgreement:
    """Among the coders, over the `shared` answers that at least two of them coded."""

    shared: int
    agreement: float
    kappa: float | None


@dataclass(frozen=True)
class VerdictChange:
    """`subject` is None for an overall verdict. `correction` is `overall`, or the frame corrected by."""

    correction: str
    subject: str | None
    key: str
    before: str
    after: str


@dataclass(frozen=True)
class AuditSummary:
    """Judge against coders. Agreement, kappa, precision and recall are weighted to stand for the whole run.

    `confusion[judge][coders]` counts audited answers, a tie being split evenly among the tied labels;
    `weighted_confusion` holds shares of the run. `changes` is empty if no correction changes a verdict.
    `notes` are sentences on what limits this audit.
    """

    coders: int
    sampled: int
    coded: int
    ties: int
    agreement: Interval
    kappa: float | None
    confusion: dict[str, dict[str, float]]
    weighted_confusion: dict[str, dict[str, float]]
    labels: dict[str, LabelAudit]
    frames: tuple[FrameAudit, ...]
    between_coders: CoderAgreement | None
    changes: tuple[VerdictChange, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Audit:
    """report/audit.json."""

    codes: AuditCodes
    summary: AuditSummary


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
