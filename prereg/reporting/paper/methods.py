"""The methods of a paper, from the lock. They claim no more than the lock shows."""

from collections.abc import Mapping, Sequence

from prereg.analysis.audit_results import Audit
from prereg.lineage.late import late_steps
from prereg.lineage.studies import Lineage
from prereg.reporting.design import design_context
from prereg.reporting.deviations import declared_deviations, plan_deviations
from prereg.reporting.document import render_html
from prereg.reporting.markdown import to_markdown
from prereg.study.pilots import DisclosedPilot
from prereg.study.records import Dose
from prereg.study.registration import Registration


def methods(
    lineage: Lineage,
    registrations: Sequence[Registration],
    pilots: Sequence[DisclosedPilot],
    doses: Mapping[str, Dose],
    audit: Audit | None = None,
    declared: Sequence[str] = (),
) -> str:
    """`doses` are those of the run, where there is one: a lock may hold only the rule that chooses them."""
    lock = lineage.lock
    context = design_context(lock.plan, lock.sha256) | {
        "lineage": lineage,
        "late_changes": [change for step in late_steps(lineage) for change in step.changes],
        "deviations": [*plan_deviations(lock.plan), *declared_deviations(declared)],
        "registrations": registrations,
        "pilots": pilots,
        "doses": doses,
        "audit": audit,
    }
    return to_markdown(render_html("paper/methods.html", context))
