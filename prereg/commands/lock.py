"""Pin, hash and sign a protocol."""

from dataclasses import dataclass
from pathlib import Path

from prereg.errors import CheckError, InputError
from prereg.files.atomic import staged_folder
from prereg.files.line_endings import keep_line_endings
from prereg.files.notes import input_notes
from prereg.files.strict_json import read_json
from prereg.locking.beacon import beacon_warnings
from prereg.locking.disclosing import disclose_pilots
from prereg.locking.pinning import pin_protocol
from prereg.locking.unchanged import unchanged_protocol
from prereg.locking.writing import study_signer, write_lock
from prereg.protocol.advice import advice_faults
from prereg.protocol.model import Protocol
from prereg.protocol.reader import as_problems, resolve_protocol
from prereg.study.guard import sole_writer
from prereg.study.layout import Study, protocol_file
from prereg.study.pilots import DisclosedPilot, disclosed_pilots
from prereg.study.progress import SILENT, Progress
from prereg.trust.locks import check_lock, has_timestamp


@dataclass(frozen=True)
class Locked:
    """`new` is false if this very protocol was locked before; that lock is left as it is.

    `beacon` names the round that the answers derive from, and says when it is due.
    """

    lock_id: str
    sha256: str
    created: str
    signer: str
    folder: Path
    new: bool
    warnings: list[str]
    pilots: tuple[DisclosedPilot, ...] = ()
    beacon: str | None = None


def read_for_locking(path: Path) -> tuple[Protocol, list[str]]:
    """The protocol, and the warnings of `check` that the lock's forecast will not repeat."""
    with input_notes() as notes:
        document = read_json(path)
        resolved = resolve_protocol(document, path.name, path.parent)
    return resolved, [*notes, *map(str, as_problems(advice_faults(resolved, path.parent), document))]


def describe_lock(study: Study, new: bool, warnings: list[str]) -> Locked:
    made, warnings = check_lock(study.lock), list(dict.fromkeys(warnings))
    return Locked(
        made.id,
        made.sha256,
        made.record.created,
        made.record.signer,
        study.lock,
        new,
        warnings,
        disclosed_pilots(study.lock),
        beacon.named if (beacon := made.plan.protocol.beacon) else None,
    )


def _keep_first_lock(study: Study, tsa: str | None) -> Locked:
    first = check_lock(study.lock)
    try:
        with input_notes() as notes:
            unchanged_protocol(study, first)
    except CheckError as error:
        raise InputError(f"The study is locked already, and a lock is never replaced. {error}") from None
    if tsa and not has_timestamp(study.lock):
        raise InputError(
            f"The study is locked already, as {first.id}, without a timestamp, and a lock is never replaced. "
            "For a timestamped one, use `prereg amend --tsa URL`, or lock a copy of the protocol elsewhere."
        )
    return describe_lock(study, False, notes)


def lock(
    protocol: Path | str = "protocol.json", *, tsa: str | None = None, progress: Progress = SILENT
) -> Locked:
    """Write lock/ beside the protocol, whole or not at all. `tsa` is an RFC 3161 authority's URL."""
    from prereg.reporting import check_renderer

    path = protocol_file(protocol)
    resolved, warnings = read_for_locking(path)
    study = Study(path.parent)
    if path.name != study.protocol.name:
        raise InputError(
            f"A study's protocol is called protocol.json. Rename {path}, in a folder of its own."
        )
    with sole_writer(study):
        if study.lock.exists():
            return _keep_first_lock(study, tsa)
        if study.run.exists():
            raise InputError(
                f"{study.run} exists, and a lock must come before its answers. Restore the earlier lock/, or "
                "start in a new folder and say under `foreknowledge` what you have seen."
            )
        check_renderer()
        signer = study_signer(study)
        progress.stage("Pinning the models")
        plan = pin_protocol(resolved, study.root, warnings.append)
        progress.stage("Writing the preregistration")
        keep_line_endings(study.root)
        with staged_folder(study.lock) as folder:
            warnings += write_lock(folder, plan, signer, tsa, disclose_pilots(study, plan)).warnings
        return describe_lock(study, True, warnings + beacon_warnings(plan, bool(tsa)))
