"""Where a lock comes from: the locks that it amends, and the study that it replicates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from prereg.analysis.v1.results import Results
from prereg.protocol.model import Protocol
from prereg.study.counts import Counts
from prereg.study.lock import Lock
from prereg.study.records import RunLog, SubjectRun


@dataclass(frozen=True)
class Lineage:
    """`locks` are one study's, oldest first. All have the same signer and the same `original`.

    `kept` has, by a lock's SHA-256 and then by name, its signed files on the run under its parent.
    """

    locks: tuple[Lock, ...]
    original: "FinishedStudy | None" = None
    kept: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)

    @property
    def lock(self) -> Lock:
        return self.locks[-1]

    @property
    def signer(self) -> str:
        return self.lock.record.signer

    @property
    def studies(self) -> tuple["Lineage", ...]:
        """From the study that replicates nothing down to this one."""
        return (*(self.original.lineage.studies if self.original else ()), self)

    @property
    def root(self) -> Lock:
        """The lock that began it all. Bundles with the same root are pooled together."""
        return self.studies[0].locks[0]

    @property
    def known_locks(self) -> tuple[Lock, ...]:
        return tuple(lock for study in self.studies for lock in study.locks)

    @property
    def reuses_a_key(self) -> bool:
        """Whether this is a replication by someone who also signed what it replicates."""
        return self.original is not None and self.signer in self.original.keys

    @property
    def before_answers(self) -> Lock:
        """The last lock that was made while no answer existed."""
        for parent, child in pairwise(self.locks):
            if child.plan.amends and child.plan.amends.answers:
                return parent
        return self.lock

    @property
    def rules_changed_late(self) -> bool:
        """Whether what turns counts into verdicts is no longer what it was before the first answer."""
        first, last = self.before_answers.plan.protocol, self.lock.plan.protocol
        return not last.has_rules_of(first) or bool(_retallied(first, last))


def _retallied(first: Protocol, last: Protocol) -> list[str]:
    before, after = ({each.name: (each.tallied, each.family) for each in p.subjects} for p in (first, last))
    return [name for name, vote in after.items() if before.get(name, vote) != vote]


@dataclass(frozen=True)
class FinishedStudy:
    """What comparing two studies takes.

    `signers` are the keys on its run and its report, and `declared` the deviations that its authors state.
    """

    lineage: Lineage
    counts: dict[str, Counts]
    results: Results
    run_log: RunLog
    subject_runs: dict[str, SubjectRun]
    signers: frozenset[str]
    declared: tuple[str, ...] = ()

    @property
    def lock(self) -> Lock:
        return self.lineage.lock

    @property
    def keys(self) -> frozenset[str]:
        """All that signed any part of this study, or of one that it replicates."""
        original = self.lineage.original
        return self.signers.union({self.lineage.signer}, original.keys if original else ())

    @property
    def has_one_signer(self) -> bool:
        return self.signers == {self.lineage.signer}
