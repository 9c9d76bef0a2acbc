"""Put a change of plan on record: a new lock that names and keeps its parent."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from prereg.analysis import ANALYSIS_VERSION
from prereg.commands.check import check
from prereg.commands.lock import Locked, describe_lock
from prereg.commands.locking import build_plan, pin_subject, study_signer, write_lock
from prereg.errors import CheckError, InputError, try_all
from prereg.execution.judging import pin_judge
from prereg.execution.run import read_run_log
from prereg.files.digests import sha256_bytes
from prereg.models import SAMPLER_VERSION
from prereg.protocol.disclosure import is_local, local_folder
from prereg.protocol.model import LOCAL, Protocol, Subject
from prereg.protocol.plan import Amendment, JudgePins, Pins, Plan, SourcePin, SubjectPins, canonical_bytes
from prereg.protocol.reader import read_protocol
from prereg.replication.lineage import PARENTS, check_lineage, keep_parent
from prereg.replication.run_checks import visible_files
from prereg.study.carry_over import Carried, carry_over, count_answers, mend_journals
from prereg.study.changes import Change, plan_changes
from prereg.study.grid import planned_cells
from prereg.study.guard import sole_writer
from prereg.study.handover import hand_over
from prereg.study.layout import Study
from prereg.study.lineage import Lineage
from prereg.study.progress import SILENT, Progress
from prereg.trust.keys import Signer
from prereg.trust.locks import check_lock, has_timestamp
from prereg.trust.seals import check_seal, is_sealed, seal_folder

LONGEST_REASON = 2000


@dataclass(frozen=True)
class Amended:
    """`answers` existed before the amendment; `kept` is how many answers and labels the new run starts with.

    If this very amendment was made before, `lock.new` is false and `kept` is None.
    """

    lock: Locked
    parent: str
    answers: int
    changes: list[Change]
    kept: Carried | None


def _check_reason(reason: str) -> str:
    if not (reason := reason.strip()) or len(reason) > LONGEST_REASON:
        raise InputError(f"Say why the plan changes, with --reason, in 1 to {LONGEST_REASON:,} characters.")
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in reason):
        raise InputError("The reason holds a null or bytes that are not Unicode text. Type it again.")
    return reason


def _still_pinned(
    now: tuple[str | None, str | None], locked: tuple[str | None, str | None], base: Path
) -> bool:
    """Whether a source and its revision keep their pin. A folder that is at hand is hashed again."""
    source, revision = now
    if source and is_local(source, base):
        return (LOCAL, revision) == locked and source == LOCAL and not local_folder(source, base).is_dir()
    return now == locked


def _subject_pins(subject: Subject, parent: Plan, base: Path) -> SubjectPins:
    if subject.name not in parent.pins.subjects:
        return pin_subject(subject, base)
    locked, pins = parent.protocol.subject(subject.name), parent.pins.subjects[subject.name]
    same_model = _still_pinned((subject.model, subject.revision), (locked.model, locked.revision), base)
    same_adapter = _still_pinned(
        (subject.adapter, subject.adapter_revision), (locked.adapter, locked.adapter_revision), base
    )
    if same_model and same_adapter and subject.thinking == locked.thinking:
        return pins

    def commit(same: bool, pin: SourcePin | None, named: str | None) -> str | None:
        return pin.revision if same and pin else named

    revision = commit(same_model, pins.model, subject.revision)
    adapter_revision = commit(same_adapter, pins.adapter, subject.adapter_revision)
    return pin_subject(replace(subject, revision=revision, adapter_revision=adapter_revision), base)


def _judge_pins(protocol: Protocol, parent: Plan, base: Path) -> JudgePins:
    """The built-in judge is always this release's, since no other can be run."""
    now, locked = protocol.judge, parent.protocol.judge
    if now.model and _still_pinned((now.model, now.revision), (locked.model, locked.revision), base):
        return parent.pins.judge
    return pin_judge(protocol, base)


def _repin(protocol: Protocol, parent: Plan, base: Path) -> Plan:
    pinned = try_all(partial(_subject_pins, subject, parent, base) for subject in protocol.subjects)
    subjects = {subject.name: pins for subject, pins in zip(protocol.subjects, pinned, strict=True)}
    pins = Pins(subjects, _judge_pins(protocol, parent, base), SAMPLER_VERSION, ANALYSIS_VERSION)
    plan = replace(build_plan(protocol, base, pins), replicates=parent.replicates)
    if parent.replicates and not protocol.has_rules_of(parent.protocol):
        raise InputError(
            "A replication keeps the original's criteria and predictions, so undo that change. To see the "
            "verdicts under others, run `prereg analyze report/counts.csv --protocol FILE`."
        )
    return plan


def _outcome(study: Study, warnings: list[str], kept: Carried | None) -> Amended:
    parent, lock = check_lineage(study.lock, check_lock(study.lock)).locks[-2:]
    assert lock.plan.amends
    locked = describe_lock(study, kept is not None, warnings)
    return Amended(locked, parent.id, lock.plan.amends.answers, plan_changes(parent.plan, lock.plan), kept)


def _replace_lock(
    study: Study, lineage: Lineage, plan: Plan, reason: str, signer: Signer, tsa: str | None
) -> tuple[Carried, list[str]]:
    parent = lineage.lock
    log = read_run_log(study, parent)
    if finished := is_sealed(study.run):
        try:
            check_seal(study.run)
        except CheckError as error:
            raise CheckError(f"{error} Then repeat the amendment; nothing was changed.") from None
    mend_journals(study, parent.plan)
    answers = max(count_answers(study, parent.plan), sum(attempt.units for attempt in log.attempts))
    plan = replace(plan, amends=Amendment(parent.sha256, reason, answers))
    with hand_over(study, parent.id) as staged:
        keep_parent(study.lock, parent, staged.lock)
        warnings = list(write_lock(staged.lock, plan, signer, tsa).warnings)
        renamed = replace(log, lock=sha256_bytes(canonical_bytes(plan)))
        kept = carry_over(study, parent.plan, staged, plan, renamed)
        if finished and kept.labels == sum(planned_cells(plan.protocol).values()):
            seal_folder(staged.run, visible_files(staged.run), signer)
    return kept, warnings


def amend(
    study: Path | str = ".", reason: str = "", *, tsa: str | None = None, progress: Progress = SILENT
) -> Amended:
    """Lock protocol.json as it now stands. The earlier lock, run and report move to set-aside/, whole.

    Answers that the change cannot affect are copied into the new run, and `execute` draws the rest.
    """
    from prereg.reporting import check_renderer

    place, reason = Study.at(study), _check_reason(reason)
    with sole_writer(place):
        lineage = check_lineage(place.lock, check_lock(place.lock))
        parent, signer = lineage.lock, study_signer(place)
        if signer.fingerprint != lineage.signer:
            raise InputError(
                f"Only the key that signed lock {parent.id} ({lineage.signer}) can amend it, and yours is "
                f"{signer.fingerprint}. Set PREREG_HOME to that key's folder, or use `prereg replicate`."
            )
        warnings = [str(warning) for warning in check(place.protocol).warnings]
        check_renderer()
        progress.stage("Pinning what changed")
        plan = _repin(read_protocol(place.protocol), parent.plan, place.root)
        if plan == replace(parent.plan, amends=None) and not (tsa and not has_timestamp(place.lock)):
            if parent.plan.amends and parent.plan.amends.reason == reason:
                return _outcome(place, [], None)
            raise InputError(f"protocol.json means the same as lock {parent.id}. Edit it first, then amend.")
        progress.stage("Writing the new lock")
        kept, forecast_warnings = _replace_lock(place, lineage, plan, reason, signer, tsa)
        if check_lineage(place.lock, check_lock(place.lock)).rules_changed_late:
            warnings.append(
                "The rules changed after answers existed, so the report leads with the earlier ones."
            )
        if has_timestamp(place.lock / PARENTS / parent.id) and not tsa:
            warnings.append("The earlier lock has a timestamp, and this one has none. Repeat with --tsa URL.")
        return _outcome(place, warnings + forecast_warnings, kept)
