"""The report of a study with a past: what it replicates, how it was amended, where it is registered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from prereg.analysis.v1.results import AssessedPrediction, Results
from prereg.lineage.changes import Change, deviations, plan_changes
from prereg.lineage.late import LateAmendment, late_amendments
from prereg.lineage.pooled import Comparison
from prereg.lineage.studies import FinishedStudy, Lineage
from prereg.protocol.plan import lock_id
from prereg.reporting.deviations import Deviation
from prereg.reporting.document import Rendered, render_document
from prereg.reporting.numbers import counted
from prereg.reporting.result_view import ResultView
from prereg.reporting.study_report import REPORT_TEMPLATE, ReportInput, report_context
from prereg.reporting.words.changes import plainly
from prereg.reporting.words.verdicts import sentence_case
from prereg.study.lock import Lock
from prereg.study.registration import Registration


@dataclass(frozen=True)
class EarlierRules:
    """The verdicts by the criteria and predictions that were locked before any answer existed."""

    results: Results
    predictions: Sequence[AssessedPrediction]


@dataclass(frozen=True)
class History:
    study: FinishedStudy
    comparisons: Mapping[str, Comparison]
    earlier_rules: EarlierRules | None
    registrations: Sequence[Registration]


@dataclass(frozen=True)
class Pair:
    """A subject in the original and in the replication; one of the two may lack it."""

    name: str
    original: ResultView | None
    replication: ResultView | None
    comparison: Comparison | None


@dataclass(frozen=True)
class Step:
    parent: Lock
    lock: Lock
    changes: list[Change]


def _view(study: FinishedStudy, name: str, label: str) -> ResultView | None:
    result = study.results.subjects.get(name)
    return ResultView(f"{name}, {label}", result, study.subject_runs[name].dose) if result else None


def _pairs(original: FinishedStudy, history: History) -> list[Pair]:
    study = history.study
    return [
        Pair(
            name,
            _view(original, name, "original"),
            _view(study, name, "this run"),
            history.comparisons.get(name),
        )
        for name in original.results.subjects | study.results.subjects
    ]


def _steps(lineage: Lineage) -> list[Step]:
    return [
        Step(parent, lock, plan_changes(parent.plan, lock.plan)) for parent, lock in pairwise(lineage.locks)
    ]


def _with_changes(lineage: Lineage) -> list[LateAmendment]:
    return [step for step in late_amendments(lineage) if step.changes]


def _headlines(lineage: Lineage, late: Sequence[LateAmendment]) -> list[Deviation]:
    """The last amendment's reason is on the list already; what changed, and what came before, are not."""
    found = []
    if lineage.reuses_a_key:
        found.append(Deviation("Not independent", "The replicator’s key also signed the replicated study."))
    if late:
        items = sentence_case(plainly([each for step in late for each in step.changes], 6))
        found.append(Deviation("Changed after answers existed", f"{items}. See “Amendments”."))
    if len(lineage.locks) > 2:
        times = counted(len(lineage.locks) - 1, "time")
        found.append(Deviation("Amendments", f"Lock {lineage.locks[0].id} was amended {times} in all."))
    return found


def report_document(report: ReportInput, history: History) -> tuple[str, dict[str, object]]:
    """Its template and its context."""
    lineage = history.study.lineage
    original = lineage.original
    if not (original or history.registrations or len(lineage.locks) > 1):
        return REPORT_TEMPLATE, report_context(report)
    late = _with_changes(lineage)
    report = replace(report, deviations=[*_headlines(lineage, late), *report.deviations])
    pairs = _pairs(original, history) if original else []
    earlier = history.earlier_rules.results.subjects if history.earlier_rules else {}
    context = report_context(report) | {
        "history": history,
        "lineage": lineage,
        "original": original,
        "pairs": pairs,
        "paired_views": [view for pair in pairs for view in (pair.original, pair.replication) if view],
        "repeated_views": [
            view for pair in pairs if pair.replication for view in (pair.original, pair.replication) if view
        ],
        "earlier_views": [
            ResultView(name, each, report.subject_runs[name].dose) for name, each in earlier.items()
        ],
        "late_changes": plan_changes(lineage.before_answers.plan, lineage.lock.plan),
        "late_amendments": late,
        "late_in_original": _with_changes(original.lineage) if original else [],
        "CHANGES_ON_FIRST_PAGE": 10,
        "changes": deviations(original, history.study) if original else [],
        "steps": _steps(lineage),
        "short": lock_id,
    }
    if original:
        context["kind"] = "Replication report"
    return "history/document.html", context


def render_with_history(report: ReportInput, history: History) -> Rendered:
    return render_document(*report_document(report, history), report.attachments)
