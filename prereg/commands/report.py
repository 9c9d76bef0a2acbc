"""Analyse and render a finished run, with no model loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prereg.analysis.v1.results import AssessedPrediction, Results
from prereg.analysis.versions import analysis_of, results_under, run_audit, run_results
from prereg.elements.criteria import Criteria
from prereg.errors import CheckError, InputError
from prereg.files.atomic import write_atomic
from prereg.lineage.cosignatures import read_cosignatures
from prereg.lineage.disclosures import pilots_of
from prereg.lineage.registrations import read_registrations
from prereg.lineage.studies import FinishedStudy, Lineage
from prereg.locking.writing import study_signer
from prereg.replication.comparing import compare
from prereg.reporting.history import EarlierRules, History, render_with_history
from prereg.reporting.study_report import ReportInput
from prereg.study.audit_codes import AUDIT_FILE, AuditCodes, read_audit
from prereg.study.count_files import controls_csv, counts_csv
from prereg.study.counting import RunCounts, count_run, read_subject_runs
from prereg.study.declared import DECLARED_FILE, read_declared
from prereg.study.guard import sole_writer
from prereg.study.layout import Study
from prereg.study.lock import read_run_log
from prereg.study.measure_counting import measures_document
from prereg.study.observed_files import DOSES_FILE
from prereg.study.progress import SILENT, Progress
from prereg.study.registration import REGISTRATIONS_FILE, Registration
from prereg.study.stored import stored_bytes
from prereg.trust.beacon import stored_round
from prereg.trust.cosignatures import COSIGNATURES_FILE, Cosignature
from prereg.trust.locks import check_lock
from prereg.trust.pdf import sign_pdf
from prereg.trust.seals import SEAL, check_seal, is_sealed, seal_folder
from prereg.verification.amendment_checks import ORIGINAL_CRITERIA_FILE
from prereg.verification.earlier_locks import check_lineage
from prereg.verification.report_checks import ATTACHED_LOCK


@dataclass(frozen=True)
class Reported:
    """`original_criteria` are the verdicts by the rules as first locked, if those changed after answers.

    `criteria` are the lock's thresholds, and `first_criteria` those of the last lock before any answer.
    """

    lock_id: str
    results: Results
    pdf: Path
    html: Path
    original_criteria: Results | None
    predictions: tuple[AssessedPrediction, ...] = ()
    criteria: Criteria | None = None
    first_criteria: Criteria | None = None


def require_finished_run(study: Study) -> str:
    """Return the fingerprint of the key that sealed the run."""
    if not is_sealed(study.run):
        raise InputError(f"The run in {study.root} is not finished. Run `prereg execute` first.")
    try:
        return check_seal(study.run)
    except CheckError as error:
        raise CheckError(f"{error} Restore run/ from a copy, or let `prereg execute` mend it.") from None


def _require_sources(study: Study) -> None:
    """A bundle keeps these in its report alone, where a new report would replace them."""
    for name, source in (
        (AUDIT_FILE, study.audit),
        (REGISTRATIONS_FILE, study.registrations),
        (COSIGNATURES_FILE, study.cosignatures),
    ):
        if (study.report / name).exists() and not source.is_dir():
            raise InputError(
                f"report/{name} was made from the folder {source.name}/, which is not here, so a new report "
                "would lose it. Restore that folder, or move report/ away to render without it."
            )
    if (study.report / DECLARED_FILE).exists() and not study.deviations.exists():
        raise InputError(
            f"report/{DECLARED_FILE} was made from {study.deviations.name}, which is not here, so a new "
            "report would lose it. Restore that file, or leave an empty one to render without it."
        )


def _earlier_rules(lineage: Lineage, run_counts: RunCounts, codes: AuditCodes | None) -> EarlierRules | None:
    if not lineage.rules_changed_late:
        return None
    first = lineage.before_answers.plan
    results = results_under(first, lineage.lock.plan, run_counts, codes)
    assess = analysis_of(first).assess_predictions
    return EarlierRules(results, assess(first.protocol.predictions, first.protocol, results))


def report_contents(
    study: Study,
    lineage: Lineage,
    run_counts: RunCounts,
    codes: AuditCodes | None,
    *,
    run_signer: str,
    signer: str,
    registrations: Sequence[Registration],
    cosignatures: Sequence[Cosignature],
    declared: tuple[str, ...] = (),
) -> tuple[ReportInput, History]:
    """All that a report says, worked out from the counts. It has no attachments yet."""
    lock, plan = lineage.lock, lineage.lock.plan
    results = run_results(plan, run_counts, codes)
    run_log, runs = read_run_log(study, lock), read_subject_runs(study, plan.protocol)
    finished = FinishedStudy(
        lineage, run_counts.counts, results, run_log, runs, frozenset({run_signer, signer}), declared
    )
    contents = ReportInput(
        lock=lock,
        results=results,
        predictions=analysis_of(plan).assess_predictions(plan.protocol.predictions, plan.protocol, results),
        run_counts=run_counts,
        run_log=run_log,
        subject_runs=runs,
        signer=signer,
        attachments={},
        audit=run_audit(plan, run_counts, codes) if codes else None,
        cosignatures=cosignatures,
        pilots=pilots_of(study.lock, lineage),
        declared=declared,
    )
    comparisons = compare(lineage.original, finished) if lineage.original else {}
    return contents, History(finished, comparisons, _earlier_rules(lineage, run_counts, codes), registrations)


def _data_files(study: Study, contents: ReportInput, history: History) -> dict[str, bytes]:
    run_counts, format, earlier = contents.run_counts, contents.lock.format, history.earlier_rules
    if_any = {
        study.measures.name: run_counts.measured and measures_document(run_counts.measured),
        AUDIT_FILE: contents.audit,
        ORIGINAL_CRITERIA_FILE: earlier and earlier.results,
        REGISTRATIONS_FILE: history.registrations,
        COSIGNATURES_FILE: contents.cosignatures,
        DECLARED_FILE: contents.declared,
    }
    return {
        study.results.name: stored_bytes(contents.results, format),
        study.counts.name: counts_csv(run_counts, format),
        study.controls.name: controls_csv(run_counts),
    } | {name: stored_bytes(value, format) for name, value in if_any.items() if value}


def report(study: Path | str = ".", *, progress: Progress = SILENT) -> Reported:
    """Write report/ from the stored answers and labels, and sign it."""
    place = Study.at(study)
    with sole_writer(place):
        lock = check_lock(place.lock)
        lineage = check_lineage(place.lock, lock)
        run_signer = require_finished_run(place)
        _require_sources(place)
        # Before counting, which would only say that another lock's answers are unplanned.
        read_run_log(place, lock)
        if beacon := lock.plan.protocol.beacon:
            stored_round(place, beacon)
        signer = study_signer(place)

        progress.stage("Analysing")
        contents, history = report_contents(
            place,
            lineage,
            count_run(place, lock.plan),
            read_audit(place),
            run_signer=run_signer,
            signer=signer.fingerprint,
            registrations=read_registrations(place, lineage),
            cosignatures=read_cosignatures(place, lineage.locks),
            declared=read_declared(place, lock.format),
        )
        data = _data_files(place, contents, history)
        # A first report saves its numbers before rendering can fail; an earlier one stays whole until then.
        if not is_sealed(place.report):
            _write(place, data)

        progress.stage("Rendering the report")
        attachments = {name: (place.lock / name).read_bytes() for name in ATTACHED_LOCK}
        attachments |= data | {DOSES_FILE: stored_bytes(contents.run_counts.doses, lock.format)}
        if lock.plan.protocol.beacon:
            attachments[place.beacon.name] = place.beacon.read_bytes()
        rendered = render_with_history(replace(contents, attachments=attachments), history)
        files = data | {
            place.html.name: rendered.html.encode(),
            place.pdf.name: sign_pdf(rendered.pdf, signer),
        }
        _write(place, files)
        seal_folder(place.report, list(files), signer)
    return Reported(
        lock.id,
        contents.results,
        place.pdf,
        place.html,
        history.earlier_rules.results if history.earlier_rules else None,
        tuple(contents.predictions),
        lock.plan.protocol.criteria,
        lineage.before_answers.plan.protocol.criteria,
    )


def _write(study: Study, files: dict[str, bytes]) -> None:
    """Unseal report/ and clear the earlier report, so that its parts never stand beside the new ones."""
    for name in (
        SEAL,
        study.pdf.name,
        study.html.name,
        AUDIT_FILE,
        ORIGINAL_CRITERIA_FILE,
        REGISTRATIONS_FILE,
        COSIGNATURES_FILE,
        DECLARED_FILE,
    ):
        (study.report / name).unlink(missing_ok=True)
    for name, content in files.items():
        write_atomic(study.report / name, content)
