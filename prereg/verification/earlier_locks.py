"""Checking the earlier locks inside a lock folder."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from prereg.analysis.v1.results import Results
from prereg.errors import CheckError
from prereg.files.typed_json import read_typed
from prereg.lineage.kept import KEPT_REPORT, ORIGINAL, PARENTS, folder_of, kept_as, run_records
from prereg.lineage.studies import FinishedStudy, Lineage
from prereg.protocol.plan import Amendment, lock_id
from prereg.study.clock import is_before
from prereg.study.counting import read_subject_runs
from prereg.study.counts import Counts
from prereg.study.earlier_run import EARLIER_FILES
from prereg.study.layout import Study
from prereg.study.lock import Lock
from prereg.study.records import RunLog
from prereg.trust.hash_lists import parse_hashes
from prereg.trust.locks import check_detached_lock, check_lock, lock_files
from prereg.trust.seals import SEAL, SEAL_FILES
from prereg.trust.signatures import read_signed
from prereg.trust.stored import read_stored
from prereg.verification import pdf_checks
from prereg.verification.dates import require_locks_first
from prereg.verification.evidence import Evidence, Expected
from prereg.verification.report_checks import ATTACHED_LOCK, admit_pdf, deviations_are_declared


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
        if top.record.files.get(kept_as(parent, name)) != digest:
            raise CheckError(f"{name} of the earlier lock {parent.id} is missing or was changed.")
    if parent.record.signer != child.record.signer:
        raise CheckError(f"Lock {child.id} amends {parent.id}, but is signed with another key.")
    if parent.format != child.format:
        raise CheckError(f"Lock {child.id} amends {parent.id}, but has another format.")
    if parent.plan.replicates != child.plan.replicates:
        raise CheckError(f"Lock {child.id} and its parent {parent.id} do not replicate the same study.")
    if amends.answers < (parent.plan.amends.answers if parent.plan.amends else 0):
        raise CheckError(f"Lock {child.id} admits to fewer earlier answers than there already were.")
    if is_before(child.record.created, parent.record.created):
        raise CheckError(f"Lock {child.id} is dated before {parent.id}, which it amends.")
    return parent


# Every replication in a registry carries the same report.
@lru_cache(maxsize=4)
def _reported(pdf: bytes) -> tuple[str, str, dict[str, Counts], Results, tuple[str, ...]]:
    """A report's plan hash, signer, counts, results and declarations. The PDF alone ties these together."""
    with TemporaryDirectory(prefix="prereg-") as scratch:
        path = Path(scratch) / KEPT_REPORT
        path.write_bytes(pdf)
        evidence = Evidence("pdf", Study(path.parent), Expected())
        admit_pdf(evidence, path)
        if evidence.pdf is None or not {*ATTACHED_LOCK, "counts.csv"} <= evidence.pdf.attachments.keys():
            raise CheckError(f"Its {KEPT_REPORT} is not a study's report.")
        pdf_checks.attached_lock_is_signed(evidence)
        pdf_checks.attached_results_recompute(evidence)
        deviations_are_declared(evidence)
        assert evidence.lock and evidence.results and evidence.attached
        counts, signer = evidence.attached.counts, evidence.pdf.fingerprint
        return evidence.lock.sha256, signer, counts, evidence.results, evidence.declared


def _original(folder: Path, top: Lock, wanted: str) -> FinishedStudy:
    kept = Study(folder / ORIGINAL)
    _require_listed(top, (f"{ORIGINAL}/{name}" for name in (*ATTACHED_LOCK, KEPT_REPORT)))
    lock = check_lock(kept.root)
    if lock.sha256 != wanted:
        raise CheckError(f"It is lock {lock.id}, not the named {lock_id(wanted)}.")
    records = run_records(kept, lock)
    names = [*lock_files(kept.root, lock), *(f"run/{name}" for name in (*SEAL_FILES, *records))]
    _require_listed(top, (f"{ORIGINAL}/{name}" for name in names))

    listing, run_signer = read_signed(kept.run / SEAL)
    sealed = parse_hashes(listing, SEAL)
    for name in records:
        if sealed.get(name) != top.record.files[f"{ORIGINAL}/run/{name}"]:
            raise CheckError(f"Its run/{name} was changed after it was signed.")
    log = read_typed(kept.run_log, RunLog)
    reported, report_signer, counts, results, declared = _reported((kept.root / KEPT_REPORT).read_bytes())
    if {log.lock, reported} != {lock.sha256}:
        raise CheckError("Its run or its report belongs to another lock.")
    runs, signers = read_subject_runs(kept, lock.plan.protocol), frozenset({run_signer, report_signer})
    lineage = check_lineage(kept.root, lock)
    require_locks_first(log, lineage.locks)
    return FinishedStudy(lineage, counts, results, log, runs, signers, declared)


def check_lineage(folder: Path, lock: Lock) -> Lineage:
    """The lineage of the checked `lock` in `folder`. Each link is signed, and is the one that was named."""
    locks = [lock]
    while amends := locks[0].plan.amends:
        locks.insert(0, _parent(folder, lock, locks[0], amends))
    kept = {
        each.sha256: {
            name: read_stored(folder_of(each, lock, folder) / name)
            for name in EARLIER_FILES
            if name in each.record.files
        }
        for each in locks[1:]
    }
    if (replicates := lock.plan.replicates) is None:
        return Lineage(tuple(locks), None, kept)

    if replicates.replicator != lock.record.signer:
        raise CheckError(f"Lock {lock.id} draws with one replicator's streams, but another key signed it.")
    try:
        original = _original(folder, lock, replicates.lock)
    except CheckError as error:
        raise CheckError(f"The original that lock {lock.id} keeps is not sound. {error}") from None
    ours, theirs = lock.plan.protocol, original.lock.plan.protocol
    if ours.format != theirs.format or not ours.has_rules_of(theirs):
        raise CheckError(
            f"Lock {lock.id} is a replication, but changes the original's criteria or predictions."
        )
    return Lineage(tuple(locks), original, kept)
