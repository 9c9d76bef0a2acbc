"""What comparing studies finds. The JSON of `Pool` is pooled.json."""

from dataclasses import dataclass
from typing import Literal

from prereg.analysis.agreement import RunAgreement
from prereg.analysis.v1.repeated_runs import Relation
from prereg.analysis.v1.results import Overall, RBand, Stability, SubjectResult, Tracks, VerdictTally
from prereg.analysis.v2.results import Overall2
from prereg.elements.criteria import Criteria, Predictions
from prereg.lineage.changes import Change
from prereg.measures.findings import Finding, Hypothesis, Prediction
from prereg.study.audit_codes import Coder
from prereg.study.records import Dose

Role = Literal["original", "replication"]


@dataclass(frozen=True)
class Comparison:
    """One subject in an original and in its replication. No `agreement` unless they ran in the same way."""

    prediction: Relation
    r_band: Relation
    agreement: RunAgreement | None


@dataclass(frozen=True)
class Comparison2(Comparison):
    """Under analysis 2. `labels[LABEL]` has `stability`, `r_band` and `tracks`."""

    labels: dict[str, dict[str, Relation]]


@dataclass(frozen=True)
class PooledBundle:
    """`overall` is the bundle's own tally under the pool's criteria. `notes` are sentences."""

    number: int
    file: str
    sha256: str
    lock_id: str
    role: Role
    signer: str
    authors: tuple[str, ...]
    locked: str
    answers: int
    overall: Overall
    deviations: tuple[Change, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class PooledBundle2(PooledBundle):
    """Under analysis 2. `audited` counts the answers that the coders in `audited_by` labelled."""

    audited: int
    audited_by: tuple[Coder, ...]


@dataclass(frozen=True)
class LeftOut:
    file: str
    reason: str


@dataclass(frozen=True)
class PooledRun:
    """`name` is the subject's in that bundle. A run by another method than the authors' casts no vote."""

    bundle: int
    name: str
    result: SubjectResult
    dose: Dose | None
    votes: bool


@dataclass(frozen=True)
class AgreementGroup:
    """Runs with the same pins, prompts and dose. An `outlier` in `tests` indexes `bundles`."""

    bundles: tuple[int, ...]
    tests: RunAgreement


@dataclass(frozen=True)
class PooledSubject:
    """One model, set up in one way. `untallied` says why it counts in no tally, or is None.

    The verdicts are those of its voting runs together; `opposed` names those on which runs contradict.
    """

    name: str
    model: str
    untallied: str | None
    prediction: Prediction
    r_band: RBand
    nonspecific: bool
    opposed: tuple[str, ...]
    runs: tuple[PooledRun, ...]
    groups: tuple[AgreementGroup, ...]


@dataclass(frozen=True)
class PooledLabel:
    """A `nonspecific` majority leaves `r_band` inconclusive."""

    stability: Stability
    r_band: RBand
    tracks: Tracks
    nonspecific: bool


@dataclass(frozen=True)
class PooledSubject2(PooledSubject):
    """Under analysis 2, each verdict is that of over half of all its voting runs.

    `r_band` is the hedge's. `opposed` may also hold `labels.LABEL.KEY`. Each run has a `SubjectResult2`.
    """

    family: str | None
    labels: dict[str, PooledLabel]


@dataclass(frozen=True)
class PooledHypothesis:
    """A further measure's hypothesis. `runs` are labelled by subject and bundle."""

    hypothesis: Hypothesis
    bet: str | None
    runs: dict[str, Finding]
    overall: VerdictTally


@dataclass(frozen=True)
class Pool:
    """`lock` is the first lock's full SHA-256. Every run is judged by the criteria of lock `rules`."""

    lock: str
    title: str
    signer: str
    rules: str
    criteria: Criteria
    predictions: Predictions
    overall: Overall
    subjects: tuple[PooledSubject, ...]
    bundles: tuple[PooledBundle, ...]
    left_out: tuple[LeftOut, ...]
    measures: dict[str, list[PooledHypothesis]]

    @property
    def injected(self) -> bool:
        return any(run.dose for subject in self.subjects for run in subject.runs)


@dataclass(frozen=True)
class Pool2(Pool):
    """Under analysis 2. Tallies count families, and their reasons are rule codes."""

    overall: Overall2
    subjects: tuple[PooledSubject2, ...]
    bundles: tuple[PooledBundle2, ...]
