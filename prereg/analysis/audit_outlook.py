"""What an audit would withdraw for its size alone, known before anyone codes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from prereg.analysis.audit_results import VerdictChange
from prereg.analysis.versions import run_audit
from prereg.protocol.plan import Plan
from prereg.study.audit_codes import AuditCodes, AuditItem
from prereg.study.counts import Observed


@dataclass(frozen=True)
class FullAgreement:
    """The verdicts that an audit of `size` answers withdraws though its coders agree with the judge."""

    size: int
    withdrawn: tuple[VerdictChange, ...]


def at_full_agreement(
    plan: Plan, observed: Observed, in_turn: Sequence[AuditItem], size: int
) -> tuple[FullAgreement, ...]:
    """For `size`, and then for twice as many each time, until none is withdrawn or `in_turn` runs out."""
    items = tuple(in_turn[:size])
    agreeing = AuditCodes(items, ({item.id: item.label for item in items},))
    found = FullAgreement(len(items), run_audit(plan, observed, agreeing).summary.changes)
    if not found.withdrawn or size >= len(in_turn):
        return (found,)
    return (found, *at_full_agreement(plan, observed, in_turn, 2 * size))
