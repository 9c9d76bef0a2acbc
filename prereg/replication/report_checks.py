"""Checks of the report: everything in it that is a number follows from the answers' labels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from prereg.analysis import ANALYSIS_VERSION, analyse
from prereg.analysis.audit import summarise_audit
from prereg.analysis.compare import differences
from prereg.analysis.measures import analyse_measures
from prereg.analysis.phrases import counted
from prereg.errors import CheckError
from prereg.files.strict_json import parse_json
from prereg.files.typed_json import dump_typed, read_typed
from prereg.protocol.plan import Plan
from prereg.replication.checks import NotChecked, needs
from prereg.replication.evidence import Evidence
from prereg.replication.run_checks import admit_seal, visible_files
from prereg.study.audit import Audit
from prereg.study.counts import ControlCount, Counts
from prereg.study.journal import read_records
from prereg.study.lock import CERTIFICATE_FILE, PLAN_FILE, RECORD_FILE, SIGNATURE_FILE
from prereg.study.measured import Measured
from prereg.study.questions import SELF_REPORT
from prereg.study.records import Dose, Labelled
from prereg.study.results import Results
from prereg.study.tally import controls_csv, counts_csv
from prereg.trust.pdf import check_pdf
from prereg.trust.stored import read_stored

AUDIT_FILE = "audit.json"
DOSES_FILE = "doses.json"
ATTACHED_LOCK = (PLAN_FILE, RECORD_FILE, SIGNATURE_FILE, CERTIFICATE_FILE)
ATTACHED_REPORT = ("counts.csv", "controls.csv", "results.json")


def recompute(
    plan: Plan,
    counts: Mapping[str, Counts],
    controls: Mapping[str, Mapping[str, ControlCount]],
    doses: Mapping[str, Dose],
    measured: Mapping[str, Measured],
) -> Results:
    # Skipping the check would let a forger escape it by naming a version that does not exist.
    if plan.pins.analysis != ANALYSIS_VERSION:
        raise CheckError(
            f"The lock pins version {plan.pins.analysis} of the analysis, and this prereg has version "
            f"{ANALYSIS_VERSION}. Verify with the release that lock.json names."
        )
    protocol = plan.protocol
    results = analyse(counts, protocol.criteria, subjects=protocol.subjects, controls=controls, doses=doses)
    return replace(results, measures=analyse_measures(protocol, measured, results.subjects))


def require_same(stored: bytes, recomputed: object, name: str) -> None:
    """Compare as JSON, since the last digits of a float may differ between machines."""
    found = differences(
        parse_json(stored.decode(), name).value, parse_json(dump_typed(recomputed).decode(), name).value
    )
    if found:
        raise CheckError(
            f"{name} does not recompute in {counted(len(found), 'place')}: {'; '.join(found[:3])}."
        )


def verdicts_recompute(evidence: Evidence) -> str:
    plan, tally = needs(evidence.lock, "lock").plan, needs(evidence.tally, "answers")
    evidence.results = recompute(plan, tally.counts, tally.controls, tally.doses, tally.measured)
    return f"The verdicts were recomputed from the labels, under version {ANALYSIS_VERSION} of the analysis."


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
    tally, study = needs(evidence.tally, "answers"), evidence.study
    for path, table in ((study.counts, counts_csv(tally)), (study.controls, controls_csv(tally))):
        if path.read_bytes() != table.encode():
            raise CheckError(f"report/{path.name} does not hold the counts of the run's labels.")
    if tally.measured:
        require_same(read_stored(study.measures), tally.measured, f"report/{study.measures.name}")
    return "counts.csv and controls.csv hold the counts of the run's labels."


def results_match(evidence: Evidence) -> str:
    needs(evidence.report_seal, "report_seal")
    results = needs(evidence.results, "analysis")
    require_same(read_stored(evidence.study.results), results, "report/results.json")
    return "results.json holds the recomputed intervals and verdicts."


def audit_recomputes(evidence: Evidence) -> str | None:
    if evidence.report_seal is None or AUDIT_FILE not in evidence.report_seal.files:
        return None
    protocol, tally = needs(evidence.lock, "lock").plan.protocol, needs(evidence.tally, "answers")
    path = evidence.study.report / AUDIT_FILE
    codes = read_typed(path, Audit).codes
    audited = {(item.subject, item.wording, item.state, item.index): item.label for item in codes.items}
    agreeing = sum(
        line.task == SELF_REPORT
        and audited.get((line.subject, line.wording, line.state, line.index)) == line.label
        for line in read_records(evidence.study.labels, Labelled)
    )
    if agreeing != len(codes.items):
        raise CheckError("report/audit.json lists answers or judge's labels that are not the run's.")
    summary = summarise_audit(codes, tally.counts, protocol, controls=tally.controls, doses=tally.doses)
    require_same(read_stored(path), Audit(codes, summary), "report/audit.json")
    return f"The audit of {counted(agreeing, 'answer')} follows from its codes. Who coded them is not shown."


def admit_pdf(evidence: Evidence, path: Path) -> str:
    evidence.pdf = check_pdf(path)
    evidence.signers["pdf"] = evidence.pdf.fingerprint
    return f"The signature of {path.name} is sound, and covers the whole file."


def pdf_is_signed(evidence: Evidence) -> str:
    needs(evidence.report_seal, "report_seal")
    return admit_pdf(evidence, evidence.study.pdf)


def pdf_carries_the_results(evidence: Evidence) -> str:
    attached, study = needs(evidence.pdf, "pdf_signature").attachments, evidence.study
    needs(evidence.lock, "lock")
    sealed = needs(evidence.report_seal, "report_seal").files
    originals = {name: study.lock / name for name in ATTACHED_LOCK}
    originals |= {name: study.report / name for name in ATTACHED_REPORT}
    originals |= {study.measures.name: study.measures} if study.measures.name in sealed else {}
    originals |= {name: study.report / name for name in attached if name in sealed and name not in originals}
    for name, path in originals.items():
        if attached.get(name) != path.read_bytes():
            raise CheckError(f"report.pdf does not carry this study's {path.parent.name}/{name}.")
    doses = needs(evidence.tally, "answers").doses
    require_same(attached.get(DOSES_FILE, b"{}"), doses, f"The {DOSES_FILE} in report.pdf")
    return "report.pdf carries this lock, these counts and these results."
