"""The report on one finished study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prereg.analysis.audit_results import Audit
from prereg.analysis.v1.results import AssessedPrediction, Results
from prereg.reporting.design import design_context
from prereg.reporting.deviations import Deviation, declared_deviations, plan_deviations, run_deviations
from prereg.reporting.document import Rendered, render_document
from prereg.reporting.editions import EDITIONS
from prereg.reporting.glance import study_figure
from prereg.reporting.result_view import gap_figure, r_figure
from prereg.reporting.series_view import SeriesView
from prereg.reporting.stated import stated_predictions
from prereg.reporting.subject_view import models_figure
from prereg.study.counting import RunCounts
from prereg.study.lock import Lock
from prereg.study.pilots import DisclosedPilot
from prereg.study.records import RunLog, SubjectRun
from prereg.trust.cosignatures import Cosignature

REPORT_TEMPLATE = "report/document.html"


@dataclass(frozen=True)
class ReportInput:
    """`signer` is the fingerprint of the key that will sign the PDF.

    `deviations` lead the list on page 1; those that the lock and the run log show are added to them.
    `declared` are the authors' own.
    """

    lock: Lock
    results: Results
    predictions: Sequence[AssessedPrediction]
    run_counts: RunCounts
    run_log: RunLog
    subject_runs: Mapping[str, SubjectRun]
    signer: str
    attachments: Mapping[str, bytes]
    audit: Audit | None = None
    deviations: Sequence[Deviation] = ()
    cosignatures: Sequence[Cosignature] = ()
    pilots: Sequence[DisclosedPilot] = ()
    declared: Sequence[str] = ()


def _deviations(report: ReportInput) -> list[Deviation]:
    plan = report.lock.plan
    found = [
        *report.deviations,
        *declared_deviations(report.declared),
        *plan_deviations(plan),
        *run_deviations(plan.protocol, report.run_log, report.subject_runs),
    ]
    if report.signer != report.lock.record.signer:
        found.append(Deviation("Signer", "This report is signed with another key than the lock."))
    return found


def report_context(report: ReportInput) -> dict[str, object]:
    plan = report.lock.plan
    criteria, edition = plan.protocol.criteria, EDITIONS[plan.protocol.format]
    views = [
        edition.view(
            subject,
            report.results.subjects[subject.name],
            report.subject_runs[subject.name],
            report.run_counts,
            criteria,
        )
        for subject in plan.protocol.subjects
    ]
    return design_context(plan, report.lock.sha256) | {
        "kind": "Study report",
        "report": report,
        "overall": report.results.overall,
        "audit": report.audit.summary if report.audit else None,
        "coders": report.audit.codes.who if report.audit else (),
        "stated": stated_predictions(plan, report.results, report.predictions),
        "views": views,
        "cosignatures": report.cosignatures,
        "pilots": report.pilots,
        "series": {
            name: SeriesView(name, [each for each in views if each.subject.series == name])
            for name in plan.protocol.series
        },
        "deviations": _deviations(report),
        "gap_figure": gap_figure,
        "models_figure": models_figure,
        "study_figure": study_figure,
        "r_figure": r_figure,
        "R_LIMITS": (criteria.r_well_below, criteria.r_near, criteria.r_above),
    }


def render_report(report: ReportInput) -> Rendered:
    return render_document(REPORT_TEMPLATE, report_context(report), report.attachments)
