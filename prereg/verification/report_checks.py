"""Checks of the report: everything in it that is a number follows from the answers' labels."""

from pathlib import Path

import msgspec

from prereg.analysis.audit_results import Audit
from prereg.analysis.audit_sample import draw_sample
from prereg.analysis.compare import differences
from prereg.analysis.versions import run_audit, run_results
from prereg.elements.phrases import counted
from prereg.errors import CheckError
from prereg.files.strict_json import parse_json
from prereg.files.typed_json import read_typed
from prereg.reporting.words import audits
from prereg.study.audit_codes import AUDIT_FILE, AuditCodes, run_digest
from prereg.study.count_files import controls_csv, counts_csv
from prereg.study.counting import labelled_answers
from prereg.study.counts import Observed
from prereg.study.declared import DECLARED_FILE
from prereg.study.layout import Study
from prereg.study.lock import CERTIFICATE_FILE, PLAN_FILE, RECORD_FILE, SIGNATURE_FILE
from prereg.study.measure_counting import measures_document
from prereg.study.observed_files import DOSES_FILE
from prereg.study.stored import stored_bytes
from prereg.trust.pdf import check_pdf
from prereg.trust.seals import read_seal
from prereg.trust.stored import read_stored, visible_files
from prereg.verification.checks import NotChecked, needs
from prereg.verification.evidence import Evidence
from prereg.verification.run_checks import admit_seal

ATTACHED_LOCK = (PLAN_FILE, RECORD_FILE, SIGNATURE_FILE, CERTIFICATE_FILE)
ATTACHED_REPORT = ("counts.csv", "controls.csv", "results.json")


def require_same(stored: bytes, recomputed: object, name: str, format: int) -> None:
    """Compare as JSON, since the last digits of a float may differ between machines."""
    found = differences(
        parse_json(stored.decode(), name).value,
        parse_json(stored_bytes(recomputed, format).decode(), name).value,
    )
    if found:
        raise CheckError(
            f"{name} does not recompute in {counted(len(found), 'place')}: {'; '.join(found[:3])}."
        )


def _sealed_codes(study: Study) -> AuditCodes | None:
    """An audit can withdraw a verdict, so it counts only if the report's seal covers it."""
    try:
        sealed = (study.report / AUDIT_FILE).exists() and AUDIT_FILE in read_seal(study.report).files
        return read_typed(study.report / AUDIT_FILE, Audit).codes if sealed else None
    except CheckError:
        return None  # A later check names the fault.


def verdicts_recompute(evidence: Evidence) -> str:
    plan, run_counts = needs(evidence.lock, "lock").plan, needs(evidence.run_counts, "answers")
    evidence.codes = _sealed_codes(evidence.study)
    evidence.results = run_results(plan, run_counts, evidence.codes)
    return (
        f"The verdicts were recomputed from the labels, under version {plan.pins.analysis} of the analysis."
    )


def report_is_sealed(evidence: Evidence) -> str:
    study = evidence.study
    if evidence.kind == "study" and not visible_files(study.report):
        raise NotChecked("There is no report yet.")
    required = [study.results, study.counts, study.controls, study.html, study.pdf]
    if evidence.lock and evidence.lock.plan.protocol.measures:
        required.append(study.measures)
    evidence.report_seal, detail = admit_seal(evidence, study.report, required)
    return detail


def counts_match(evidence: Evidence) -> str:
    needs(evidence.report_seal, "report_seal")
    run_counts, study, lock = (
        needs(evidence.run_counts, "answers"),
        evidence.study,
        needs(evidence.lock, "lock"),
    )
    for path, table in (
        (study.counts, counts_csv(run_counts, lock.format)),
        (study.controls, controls_csv(run_counts)),
    ):
        if path.read_bytes() != table:
            raise CheckError(f"report/{path.name} does not hold the counts of the run's labels.")
    if run_counts.measured:
        measures = measures_document(run_counts.measured)
        require_same(read_stored(study.measures), measures, f"report/{study.measures.name}", lock.format)
    return "counts.csv and controls.csv hold the counts of the run's labels."


def results_match(evidence: Evidence) -> str:
    needs(evidence.report_seal, "report_seal")
    results = needs(evidence.results, "analysis")
    require_same(
        read_stored(evidence.study.results),
        results,
        "report/results.json",
        needs(evidence.lock, "lock").format,
    )
    return "results.json holds the recomputed intervals and verdicts."


def recomputed_audit(
    evidence: Evidence, stored: bytes, observed: Observed, codes: AuditCodes, name: str
) -> str:
    lock = needs(evidence.lock, "lock")
    if not {item.id for item in codes.items}.issuperset(key for coder in codes.coders for key in coder):
        raise CheckError(f"{name} holds codes of answers that are not in its sample.")
    audit = run_audit(lock.plan, observed, codes)
    require_same(stored, audit, name, lock.format)
    if codes.coded_by not in ((), codes.who):
        raise CheckError(f"{name} describes more or fewer coders than it has sheets.")
    who = (
        f"By the authors' word it is {audits.kind(codes.who)}, coded by {audits.who(codes.who)}."
        if any(each.kind for each in codes.who)
        else "Who coded them is not shown."
    )
    evidence.audit = summary = audit.summary
    sampled = counted(summary.sampled, "sampled answer")
    return (
        f"The audit follows from its codes: {summary.coded:,} of {sampled} "
        f"{'was' if summary.coded == 1 else 'were'} coded. {who}"
    )


def audit_recomputes(evidence: Evidence) -> str | None:
    if evidence.report_seal is None or AUDIT_FILE not in evidence.report_seal.files:
        return None
    lock, run_counts, study = (
        needs(evidence.lock, "lock"),
        needs(evidence.run_counts, "answers"),
        evidence.study,
    )
    path, name = study.report / AUDIT_FILE, f"report/{AUDIT_FILE}"
    codes = read_typed(path, Audit).codes
    # Samples are nested, so one of any size can be drawn again.
    drawn = draw_sample(
        labelled_answers(study, lock.plan.protocol), run_digest(study), max(1, len(codes.items))
    )
    if codes.items != tuple(item for item, _ in drawn):
        raise CheckError(
            f"{name} lists answers or judge's labels that are not the run's sample of {len(codes.items):,}: "
            "items were picked, added or changed. Move audit/ away, and export and import the sheets again."
        )
    said = recomputed_audit(evidence, read_stored(path), run_counts, codes, name)
    return f"{said} The sample was drawn again from the run, and is the same."


def admit_pdf(evidence: Evidence, path: Path) -> str:
    evidence.pdf = check_pdf(path)
    evidence.signers["pdf"] = evidence.pdf.fingerprint
    return f"The signature of {path.name} is sound, and covers the whole file."


def pdf_is_signed(evidence: Evidence) -> str:
    needs(evidence.report_seal, "report_seal")
    return admit_pdf(evidence, evidence.study.pdf)


def pdf_carries_the_results(evidence: Evidence) -> str:
    attached, study = needs(evidence.pdf, "pdf_signature").attachments, evidence.study
    lock = needs(evidence.lock, "lock")
    sealed = needs(evidence.report_seal, "report_seal").files
    originals = {name: study.lock / name for name in ATTACHED_LOCK}
    originals |= {name: study.report / name for name in ATTACHED_REPORT}
    originals |= {study.measures.name: study.measures} if study.measures.name in sealed else {}
    originals |= {name: study.report / name for name in attached if name in sealed and name not in originals}
    if lock.plan.protocol.beacon and evidence.run_seal:
        originals[study.beacon.name] = study.beacon
    for name, path in originals.items():
        if attached.get(name) != path.read_bytes():
            raise CheckError(f"report.pdf does not carry this study's {path.parent.name}/{name}.")
    doses = needs(evidence.run_counts, "answers").doses
    require_same(attached.get(DOSES_FILE, b"{}"), doses, f"The {DOSES_FILE} in report.pdf", lock.format)
    return "report.pdf carries this lock, these counts and these results."


def deviations_are_declared(evidence: Evidence) -> str | None:
    if evidence.pdf is None or DECLARED_FILE not in evidence.pdf.attachments:
        return None
    evidence.declared = msgspec.json.decode(evidence.pdf.attachments[DECLARED_FILE], type=tuple[str, ...])
    return "The report's signer declares: " + " ".join(f"“{text}”" for text in evidence.declared)
