"""Analyse and render a finished run, with no model loaded."""

from dataclasses import dataclass
from pathlib import Path

from prereg.analysis.audit import summarise_audit
from prereg.analysis.predictions import judge_predictions
from prereg.commands.locking import study_signer
from prereg.errors import CheckError, InputError
from prereg.execution.run import read_run_log
from prereg.files.atomic import write_atomic
from prereg.files.typed_json import dump_typed
from prereg.replication.comparing import compare
from prereg.replication.lineage import check_lineage
from prereg.replication.lineage_checks import ORIGINAL_CRITERIA_FILE, results_under
from prereg.replication.registrations import read_registrations
from prereg.replication.report_checks import ATTACHED_LOCK, AUDIT_FILE, DOSES_FILE, recompute
from prereg.reporting.history import EarlierRules, History, render_with_history
from prereg.reporting.study_report import ReportInput
from prereg.study.audit import Audit, read_audit
from prereg.study.guard import sole_writer
from prereg.study.layout import Study
from prereg.study.lineage import FinishedStudy, Lineage
from prereg.study.lock import Lock
from prereg.study.progress import SILENT, Progress
from prereg.study.registration import REGISTRATIONS_FILE
from prereg.study.results import Results
from prereg.study.tally import Tally, controls_csv, counts_csv, read_subject_runs, tally_run
from prereg.trust.locks import check_lock
from prereg.trust.pdf import sign_pdf
from prereg.trust.seals import SEAL, check_seal, is_sealed, seal_folder


@dataclass(frozen=True)
class Reported:
    """`original_criteria` are the verdicts by the rules as first locked, if those changed after answers."""

    lock_id: str
    results: Results
    pdf: Path
    html: Path
    original_criteria: Results | None


def require_finished_run(study: Study) -> str:
    """Return the fingerprint of the key that sealed the run."""
    if not is_sealed(study.run):
        raise InputError(f"The run in {study.root} is not finished. Run `prereg execute` first.")
    try:
        return check_seal(study.run)
    except CheckError as error:
        raise CheckError(f"{error} Restore run/ from a copy, or let `prereg execute` mend it.") from None


def _require_sources(study: Study) -> None:
    """A bundle keeps an audit or a registration in its report alone, where a new report would replace it."""
    for name, source in ((AUDIT_FILE, study.audit), (REGISTRATIONS_FILE, study.registrations)):
        if (study.report / name).exists() and not source.is_dir():
            raise InputError(
                f"report/{name} was made from the folder {source.name}/, which is not here, so a new report "
                "would lose it. Restore that folder, or move report/ away to render without it."
            )


def _audit(study: Study, lock: Lock, tally: Tally) -> Audit | None:
    if (codes := read_audit(study)) is None:
        return None
    protocol = lock.plan.protocol
    return Audit(
        codes, summarise_audit(codes, tally.counts, protocol, controls=tally.controls, doses=tally.doses)
    )


def _earlier_rules(lineage: Lineage, tally: Tally) -> EarlierRules | None:
    if not lineage.rules_changed_late:
        return None
    first = lineage.before_answers.plan
    results = results_under(first, lineage.lock.plan, tally)
    return EarlierRules(results, judge_predictions(first.protocol.predictions, first.protocol, results))


def report(study: Path | str = ".", *, progress: Progress = SILENT) -> Reported:
    """Write report/ from the stored answers and labels, and sign it."""
    place = Study.at(study)
    with sole_writer(place):
        lock = check_lock(place.lock)
        protocol, lineage = lock.plan.protocol, check_lineage(place.lock, lock)
        run_signer = require_finished_run(place)
        _require_sources(place)
        run_log, signer = read_run_log(place, lock), study_signer(place)

        progress.stage("Analysing")
        tally = tally_run(place, lock.plan)
        results = recompute(lock.plan, tally.counts, tally.controls, tally.doses, tally.measured)
        audit, earlier = _audit(place, lock, tally), _earlier_rules(lineage, tally)
        registrations = read_registrations(place, lineage)
        data = {
            place.results.name: dump_typed(results),
            place.counts.name: counts_csv(tally).encode(),
            place.controls.name: controls_csv(tally).encode(),
            **({place.measures.name: dump_typed(tally.measured)} if tally.measured else {}),
            **({AUDIT_FILE: dump_typed(audit)} if audit else {}),
            **({ORIGINAL_CRITERIA_FILE: dump_typed(earlier.results)} if earlier else {}),
            **({REGISTRATIONS_FILE: dump_typed(registrations)} if registrations else {}),
        }
        # A first report saves its numbers before rendering can fail; an earlier one stays whole until then.
        if not is_sealed(place.report):
            _write(place, data)

        progress.stage("Rendering the report")
        attachments = {name: (place.lock / name).read_bytes() for name in ATTACHED_LOCK}
        runs = read_subject_runs(place, protocol)
        signers = frozenset({run_signer, signer.fingerprint})
        finished = FinishedStudy(lineage, tally.counts, results, run_log, runs, signers)
        comparisons = compare(lineage.original, finished) if lineage.original else {}
        rendered = render_with_history(
            ReportInput(
                lock=lock,
                results=results,
                predictions=judge_predictions(protocol.predictions, protocol, results),
                tally=tally,
                run_log=run_log,
                subject_runs=runs,
                signer=signer.fingerprint,
                attachments=attachments | data | {DOSES_FILE: dump_typed(tally.doses)},
                audit=audit,
            ),
            History(finished, comparisons, earlier, registrations),
        )
        files = data | {
            place.html.name: rendered.html.encode(),
            place.pdf.name: sign_pdf(rendered.pdf, signer),
        }
        _write(place, files)
        seal_folder(place.report, list(files), signer)
    return Reported(lock.id, results, place.pdf, place.html, earlier.results if earlier else None)


def _write(study: Study, files: dict[str, bytes]) -> None:
    """Unseal report/ and clear the earlier report, so that its parts never stand beside the new ones."""
    for name in (
        SEAL,
        study.pdf.name,
        study.html.name,
        AUDIT_FILE,
        ORIGINAL_CRITERIA_FILE,
        REGISTRATIONS_FILE,
    ):
        (study.report / name).unlink(missing_ok=True)
    for name, content in files.items():
        write_atomic(study.report / name, content)
