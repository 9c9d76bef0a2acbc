"""Checks of the lock, and of what the verifier expected."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from prereg.analysis.versions import ANALYSES
from prereg.elements.phrases import counted
from prereg.errors import CheckError
from prereg.judge.card import judge_digest, measured_confusion
from prereg.lineage.kept import folder_of
from prereg.protocol.disclosure import drift
from prereg.protocol.model import LOCAL
from prereg.protocol.plan import as_stored, pinned_version
from prereg.protocol.reader import read_protocol
from prereg.study.lock import RECORD_FILE, TIMESTAMP_FILE
from prereg.subjects.samplers import SAMPLERS
from prereg.trust.hash_lists import hash_files
from prereg.trust.locks import check_lock, has_timestamp, lock_files
from prereg.trust.timestamps import Timestamp, check_timestamp, read_roots
from prereg.verification.checks import NotChecked, needs
from prereg.verification.evidence import Evidence


def lock_is_signed(evidence: Evidence) -> str:
    folder = evidence.study.lock
    if not folder.is_dir():
        raise CheckError("lock/ is missing. Restore it from a copy.")
    lock = check_lock(folder)
    names = lock_files(folder, lock)
    evidence.files |= {f"lock/{name}": digest for name, digest in hash_files(folder, names).items()}
    evidence.lock, evidence.signers["lock"] = lock, lock.record.signer
    return f"Lock {lock.id}, dated {lock.record.created}, is signed, and its files match their hashes."


def versions_are_the_formats(evidence: Evidence) -> None:
    """Before any run, too, a lock may not name laxer rules than its format has."""
    if evidence.lock:
        pinned_version(evidence.lock.plan, "sampler", SAMPLERS)
        pinned_version(evidence.lock.plan, "analysis", ANALYSES)


def judge_errors_are_the_measured_ones(evidence: Evidence) -> str | None:
    """A lock that pinned a flawless judge would get verdicts that the real one cannot carry."""
    if evidence.lock is None:
        return None
    plan = evidence.lock.plan
    measured = measured_confusion(plan.protocol)
    # A format that stores no errors corrects for none.
    expected = as_stored(
        replace(plan, pins=replace(plan.pins, judge=replace(plan.pins.judge, confusion=measured)))
    )
    if plan.pins.judge.confusion != expected.pins.judge.confusion:
        raise CheckError(
            "The judge's errors that the lock pins are not those that were measured for that judge."
        )
    if card := plan.protocol.judge.card:
        if card.judge != judge_digest(plan.protocol.judge, plan.pins.judge):
            raise CheckError("The card that the lock pins was measured for another judge or another rubric.")
        return "The lock pins the errors that its authors give for their judge; `prereg card` measures them."
    return "The lock pins the errors that were measured for its judge." if plan.pins.judge.confusion else None


def _timestamp(folder: Path, root: Path | None) -> Timestamp:
    token, record = (folder / TIMESTAMP_FILE).read_bytes(), (folder / RECORD_FILE).read_bytes()
    return check_timestamp(token, record, read_roots(root) if root else [])


def trusted_time(folder: Path, root: Path | None) -> datetime | None:
    """When the lock in `folder` existed, if an authority under `root` says so."""
    if root is None or not (folder / TIMESTAMP_FILE).is_file():
        return None
    stamp = _timestamp(folder, root)
    return stamp.time if stamp.trusted else None


def lock_is_dated(evidence: Evidence) -> str:
    lock = needs(evidence.lock, "lock")
    folder, root = evidence.study.lock, evidence.expected.tsa_root
    if not has_timestamp(folder):
        if root:
            raise CheckError("You gave --tsa-root, but this lock has no timestamp.")
        raise NotChecked("This lock has no timestamp.")
    stamp = _timestamp(folder, root)
    claim = f"{stamp.time:%Y-%m-%d %H:%M:%S} UTC ({stamp.authority})"
    if not root:
        raise NotChecked(f"A token says {claim}, but anyone can make one. Name its root with --tsa-root.")
    if not stamp.trusted:
        raise CheckError(f"The token of {claim} is not from a timestamp authority under {root.name}.")
    said = f"The lock existed by {claim}, says an authority under {root.name}."
    if (first := evidence.lineage.before_answers if evidence.lineage else lock) is lock:
        evidence.lock_dated = True
        return said
    time = trusted_time(folder_of(first, lock, folder), root)
    evidence.lock_dated = time is not None
    dated = f"existed by {time:%Y-%m-%d %H:%M:%S} UTC" if time else "has no such timestamp"
    return f"{said} It was made after answers existed. Lock {first.id}, the last before any, {dated}."


def protocol_is_the_locked_one(evidence: Evidence) -> str | None:
    study = evidence.study
    if evidence.kind != "study" or not study.protocol.is_file():
        return None
    locked = needs(evidence.lock, "lock").plan.protocol
    found = drift(read_protocol(study.protocol), study.root, locked)
    # A local model's folder need not exist on the verifier's machine, and then reads as a hub name.
    if changes := [str(change) for change in found if change.before != LOCAL]:
        raise CheckError(
            f"protocol.json differs from the lock in {counted(len(changes), 'place')}: "
            f"{'; '.join(changes[:3])}. Undo the change, or record it with `prereg amend`."
        )
    return "protocol.json means the same as the locked plan."


def lock_is_the_expected_one(evidence: Evidence) -> str:
    wanted, lock = evidence.expected.lock, evidence.lock
    if wanted is None:
        raise NotChecked("Give the registered lock ID as --lock.")
    if lock is None:
        raise CheckError(f"There is no sound lock here to compare with {wanted}.")
    if lock.sha256.startswith(wanted):
        return f"This is lock {lock.id}, as expected."
    for sha256, relation in evidence.related_locks.items():
        if sha256.startswith(wanted):
            return f"This is not lock {wanted} itself: it is lock {lock.id}, which {relation} it."
    named = [link.lock for link in (lock.plan.amends, lock.plan.replicates) if link]
    hearsay = evidence.kind == "pdf" and any(sha256.startswith(wanted) for sha256 in named)
    advice = " It says that it descends from that lock; only its bundle can show this." if hearsay else ""
    raise CheckError(f"This is lock {lock.id}, not the expected {wanted}.{advice}")


def signers_are_the_expected_one(evidence: Evidence) -> str:
    wanted, signers = evidence.expected.signer, evidence.signers
    if wanted is None:
        raise NotChecked("Give the authors' fingerprint as --signer.")
    if not signers:
        raise CheckError(f"There is no sound signature here to compare with {wanted}.")
    later = evidence.expected.later_signers
    others = {part: signer for part, signer in signers.items() if not signer.startswith(wanted)}
    if wrong := [
        f"{part} by {key}" for part, key in others.items() if part == "lock" or not key.startswith(later)
    ]:
        advice = " If the authors say that they went on under that key, give it as --later-signer."
        found = f"Wrong signer: expected {wanted}, but found {', '.join(wrong)}."
        raise CheckError(found + advice * ("lock" not in others))
    if others:
        return f"Expected keys signed every part. A later one than the lock's signed: {', '.join(others)}."
    return f"The expected key signed every part: {', '.join(signers)}."
