"""The earlier locks inside a lock folder: putting them there, and checking them.

parents/ID/ holds each amended lock's own files. What that lock listed under parents/ and original/ stays
where it was, so nothing is stored twice. original/ is the whole lock folder of the replicated study, with
its signed report.pdf, and under run/ its seal and its records without the answers.
"""

import shutil
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from prereg.errors import CheckError
from prereg.files.typed_json import read_typed
from prereg.protocol.plan import Amendment, lock_id
from prereg.replication import pdf_checks
from prereg.replication.evidence import Evidence, Expected
from prereg.replication.report_checks import ATTACHED_LOCK, admit_pdf
from prereg.study.counts import Counts
from prereg.study.layout import Study
from prereg.study.lineage import FinishedStudy, Lineage
from prereg.study.lock import Lock
from prereg.study.records import RunLog
from prereg.study.results import Results
from prereg.study.tally import read_subject_runs
from prereg.tables.counts import read_counts
from prereg.trust.hash_lists import parse_hashes
from prereg.trust.locks import check_detached_lock, check_lock, lock_files
from prereg.trust.seals import SEAL, SEAL_FILES
from prereg.trust.signatures import read_signed
from prereg.trust.stored import read_stored

PARENTS = "parents"
ORIGINAL = "original"
# Each level lengthens the paths in a bundle, which are limited.
MOST_REPLICATED_STUDIES = 8

_REPORT = "report.pdf"


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _kept_as(parent: Lock, name: str) -> str:
    return name if name.startswith((f"{PARENTS}/", f"{ORIGINAL}/")) else f"{PARENTS}/{parent.id}/{name}"


def keep_parent(source: Path, parent: Lock, folder: Path) -> None:
    """Copy the checked lock in `source` into the staged `folder` of its amendment."""
    for name in lock_files(source, parent):
        _copy(source / name, folder / _kept_as(parent, name))


def _run_records(study: Study, lock: Lock) -> list[str]:
    paths = [study.run_log, *(study.subject_run(subject.name) for subject in lock.plan.protocol.subjects)]
    return [path.relative_to(study.run).as_posix() for path in paths]


def keep_original(study: Study, lock: Lock, folder: Path) -> None:
    """Copy what a replication needs of a verified study into its staged lock `folder`."""
    kept = Study(folder / ORIGINAL)
    for name in lock_files(study.lock, lock):
        _copy(study.lock / name, kept.root / name)
    for name in (*SEAL_FILES, *_run_records(study, lock)):
        _copy(study.run / name, kept.run / name)
    _copy(study.pdf, kept.root / _REPORT)


def _require_listed(lock: Lock, names: Iterable[str]) -> None:
    if missing := [name for name in names if name not in lock.record.files]:
        raise CheckError(f"Lock {lock.id} does not keep {missing[0]}, which its lineage needs.")


def _parent(folder: Path, top: Lock, child: Lock, amends: Amendment) -> Lock:
    names = [f"{PARENTS}/{lock_id(amends.lock)}/{name}" for name in ATTACHED_LOCK]
    _require_listed(top, names)
    parent = check_detached_lock(*(read_stored(folder / name) for name in names))
    if parent.sha256 != amends.lock:
        raise CheckError(f"The parent that lock {child.id} keeps is not the one that it names.")
    for name, digest in parent.record.files.items():
        if top.record.files.get(_kept_as(parent, name)) != digest:
            raise CheckError(f"{name} of the earlier lock {parent.id} is missing or was changed.")
    if parent.record.signer != child.record.signer:
        raise CheckError(f"Lock {child.id} amends {parent.id}, but is signed with another key.")
    if parent.plan.replicates != child.plan.replicates:
        raise CheckError(f"Lock {child.id} and its parent {parent.id} do not replicate the same study.")
    if amends.answers < (parent.plan.amends.answers if parent.plan.amends else 0):
        raise CheckError(f"Lock {child.id} admits to fewer earlier answers than there already were.")
    return parent


# Every replication in a registry carries the same report.
@lru_cache(maxsize=4)
def _reported(pdf: bytes) -> tuple[str, str, dict[str, Counts], Results]:
    """A report's plan hash, signer, counts and recomputed results. The PDF alone ties these together."""
    with TemporaryDirectory(prefix="prereg-") as scratch:
        path = Path(scratch) / _REPORT
        path.write_bytes(pdf)
        evidence = Evidence("pdf", Study(path.parent), Expected())
        admit_pdf(evidence, path)
        if evidence.pdf is None or not {*ATTACHED_LOCK, "counts.csv"} <= evidence.pdf.attachments.keys():
            raise CheckError(f"Its {_REPORT} is not a study's report.")
        pdf_checks.attached_lock_is_signed(evidence)
        pdf_checks.attached_results_recompute(evidence)
        assert evidence.lock and evidence.results
        table = path.with_name("counts.csv")
        table.write_bytes(evidence.pdf.attachments[table.name])
        return evidence.lock.sha256, evidence.pdf.fingerprint, read_counts(table), evidence.results


def _original(folder: Path, top: Lock, wanted: str) -> FinishedStudy:
    kept = Study(folder / ORIGINAL)
    _require_listed(top, (f"{ORIGINAL}/{name}" for name in (*ATTACHED_LOCK, _REPORT)))
    lock = check_lock(kept.root)
    if lock.sha256 != wanted:
        raise CheckError(f"It is lock {lock.id}, not the named {lock_id(wanted)}.")
    records = _run_records(kept, lock)
    names = [*lock_files(kept.root, lock), *(f"run/{name}" for name in (*SEAL_FILES, *records))]
    _require_listed(top, (f"{ORIGINAL}/{name}" for name in names))

    listing, run_signer = read_signed(kept.run / SEAL)
    sealed = parse_hashes(listing, SEAL)
    for name in records:
        if sealed.get(name) != top.record.files[f"{ORIGINAL}/run/{name}"]:
            raise CheckError(f"Its run/{name} was changed after it was signed.")
    log = read_typed(kept.run_log, RunLog)
    reported, report_signer, counts, results = _reported((kept.root / _REPORT).read_bytes())
    if {log.lock, reported} != {lock.sha256}:
        raise CheckError("Its run or its report belongs to another lock.")
    runs, signers = read_subject_runs(kept, lock.plan.protocol), frozenset({run_signer, report_signer})
    return FinishedStudy(check_lineage(kept.root, lock), counts, results, log, runs, signers)


def check_lineage(folder: Path, lock: Lock) -> Lineage:
    """The lineage of the checked `lock` in `folder`. Each link is signed, and is the one that was named."""
    locks = [lock]
    while amends := locks[0].plan.amends:
        locks.insert(0, _parent(folder, lock, locks[0], amends))
    if (replicates := lock.plan.replicates) is None:
        return Lineage(tuple(locks))

    if replicates.replicator != lock.record.signer:
        raise CheckError(f"Lock {lock.id} draws with one replicator's streams, but another key signed it.")
    try:
        original = _original(folder, lock, replicates.lock)
    except CheckError as error:
        raise CheckError(f"The original that lock {lock.id} keeps is not sound. {error}") from None
    ours, theirs = lock.plan.protocol, original.lock.plan.protocol
    if not ours.has_rules_of(theirs):
        raise CheckError(
            f"Lock {lock.id} is a replication, but changes the original's criteria or predictions."
        )
    return Lineage(tuple(locks), original)
