"""Start a study under someone else's lock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prereg.commands.init import write_protocol
from prereg.commands.lock import Locked, describe_lock
from prereg.design.streams import streams_to_compare
from prereg.errors import InputError
from prereg.files.atomic import staged_folder
from prereg.files.notes import input_notes
from prereg.files.strict_json import JsonDocument
from prereg.lineage.changes import Change, design_deviations
from prereg.lineage.kept import MOST_REPLICATED_STUDIES
from prereg.lineage.studies import Lineage
from prereg.locking.beacon import beacon_warnings
from prereg.locking.derivation import chosen_subjects, derived_plan
from prereg.locking.keeping import keep_original
from prereg.locking.writing import study_signer, write_lock
from prereg.protocol.disclosure import is_hidden, publishable
from prereg.protocol.documents import protocol_document
from prereg.protocol.model import LOCAL, Protocol
from prereg.protocol.plan import LOCK_ID_LENGTH, Plan
from prereg.protocol.reader import resolve_protocol
from prereg.study.layout import Study
from prereg.study.progress import SILENT, Progress
from prereg.trust.locks import check_lock
from prereg.verification.checklists import open_bundle
from prereg.verification.evidence import Expected

FOREKNOWLEDGE = "The replicator had the original's bundle, with its answers and verdicts, before locking."


@dataclass(frozen=True)
class Replicated:
    """`independent` is false if the replicator's key also signed the study that is replicated."""

    lock: Locked
    original: str
    subjects: list[str]
    independent: bool
    deviations: list[Change]


def _check_replicable(original: Lineage, replicator: str) -> None:
    for study in original.studies:
        plan = study.lock.plan
        if plan.replicator == replicator and streams_to_compare(plan, study.lock.sha256).root is None:
            raise InputError(
                f"Your key made the replication {study.lock.id}, and would draw the same answers again. For "
                "fresh ones, change sampling.seed in that study and run `prereg amend`."
            )
    if len(original.studies) > MOST_REPLICATED_STUDIES:
        raise InputError(
            f"This bundle ends a chain of {len(original.studies)} studies, and can take no further one. "
            f"Replicate a bundle nearer to lock {original.root.id}."
        )


def _warnings(protocol: Protocol, original: Protocol) -> Iterator[str]:
    variants = {subject.name: subject.variant_of for subject in original.subjects if subject.variant_of}
    otherwise = "or start again in a new folder and leave it out with --only"
    for subject in protocol.subjects:
        if subject.served:
            yield (
                f"{subject.name} is served as {subject.served!r}, and nothing pins it. `prereg execute` will "
                f"need --endpoint {subject.name}=URL, for a server of your own choosing."
            )
        for key in ("model", "adapter"):
            if getattr(subject, key) == LOCAL:
                yield (
                    f'The {key} of {subject.name} is a folder of the authors\'. Replace "{LOCAL}" in '
                    f"protocol.json with the path of a copy, {otherwise}."
                )
        for own in (each for each in subject.directions if each.file == LOCAL and subject.private):
            yield (
                f'The vector file of {own.name} is private to {subject.name}. Replace "{LOCAL}" in '
                f"protocol.json with the path of a copy, {otherwise}."
            )
        if is_hidden(subject):
            yield (
                f"The system prompt of {subject.name} is private. Put it in place of its hash in "
                f"protocol.json, {otherwise}."
            )
        if subject.name in variants and subject.variant_of is None:
            yield (
                f"{subject.name} is a variant of {variants[subject.name]}, which is left out. It counts in "
                "no tally, and gets no before-and-after table."
            )
    if protocol.judge.served:
        yield f"The judge is served as {protocol.judge.served!r}, and will need --endpoint judge=URL."
    elif protocol.judge.model == LOCAL:
        yield f'The judge is a folder of the authors\'. Replace "{LOCAL}" in protocol.json with its path.'


def _is_started(study: Study, plan: Plan) -> bool:
    """The lock is written before the protocol, so that a protocol never lies there to be locked as new."""
    if study.lock.exists() and check_lock(study.lock).plan == plan:
        return True
    if taken := [path for path in (study.protocol, study.lock, study.run, study.report) if path.exists()]:
        raise InputError(f"{taken[0]} exists already, and was left as it is. Choose another folder.")
    return False


def replicate(
    bundle: Path | str,
    folder: Path | str,
    *,
    only: Sequence[str] = (),
    add: Path | str | None = None,
    authors: Sequence[str] = (),
    foreknowledge: str = "",
    lock: str | None = None,
    tsa: str | None = None,
    progress: Progress = SILENT,
    beacon_round: int | None = None,
) -> Replicated:
    """Verify `bundle`, and lock in `folder` the same plan with fresh draws. `execute` then runs it.

    `only` names the original's subjects to keep, `add` is a JSON file of new ones, and `lock` is the ID
    that the bundle must have. The original's beacon round is dropped; `beacon_round` names a new one.
    """
    from prereg.reporting import check_renderer

    study = Study(Path(folder))
    if study.root.is_file():
        raise InputError(f"{study.root} is a file. Name a folder for the replication.")
    check_renderer()
    progress.stage("Verifying the original")
    with open_bundle(Path(bundle), Expected(lock)) as opened:
        opened.verification.require(f"{bundle} does not verify, so it cannot be replicated.")
        original, signer = opened.evidence.lineage, study_signer(study)
        assert original
        _check_replicable(original, signer.fingerprint)
        # A stranger's plan must not be able to name a folder on this machine.
        theirs = publishable(original.lock.plan.protocol, study.root)
        with input_notes() as notes:
            chosen = chosen_subjects(
                theirs, [only] if isinstance(only, str) else only, Path(add) if add else None
            )
        named = tuple(authors) or (f"Replicator with key {signer.fingerprint[:LOCK_ID_LENGTH]}",)
        seen = f"{FOREKNOWLEDGE} {foreknowledge}".strip()
        ours = replace(chosen, authors=named, author_details=(), foreknowledge=seen, beacon=None)
        document = protocol_document(ours)
        if beacon_round is not None:
            if streams_to_compare(original.lock.plan, original.lock.sha256).root is None:
                raise InputError(
                    "The original has format 1, which takes no beacon. Leave out --beacon-round."
                )
            document["beacon"] = {"round": beacon_round}
        protocol = resolve_protocol(JsonDocument(document, {}), "The replication's protocol")
        warnings = [*notes, *_warnings(protocol, theirs)]
        plan = derived_plan(protocol, original, signer.fingerprint, study.root, warnings.append)

        their_keys = {opened.evidence.signers[part] for part in ("lock", "run", "report")}
        their_keys |= original.original.keys if original.original else set()
        if not (independent := signer.fingerprint not in their_keys):
            warnings.append("Your key signed the original, so the report says that this is not independent.")
        if not (started := _is_started(study, plan)):
            progress.stage("Writing the preregistration")
            with staged_folder(study.lock) as staged:
                keep_original(opened.study, original.lock, staged)
                warnings += write_lock(staged, plan, signer, tsa).warnings
            warnings += beacon_warnings(plan, bool(tsa))
    if not study.protocol.exists():
        write_protocol(study, document)
    return Replicated(
        lock=describe_lock(study, not started, warnings),
        original=original.lock.id,
        subjects=list(plan.pins.subjects),
        independent=independent,
        deviations=design_deviations(original.lock.plan, plan),
    )
