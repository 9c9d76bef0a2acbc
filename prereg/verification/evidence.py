"""What the verifier expects, and what the checks have established so far."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from prereg.analysis.audit_results import AuditSummary
from prereg.analysis.v1.results import Results
from prereg.analysis.versions import analysis_of
from prereg.errors import CheckError, InputError
from prereg.lineage.late import LateAmendment
from prereg.lineage.studies import Lineage
from prereg.protocol.plan import LOCK_ID_LENGTH
from prereg.reporting.stated import StatedPrediction, stated_predictions
from prereg.serving.endpoints import served_names
from prereg.study.audit_codes import AuditCodes
from prereg.study.counting import RunCounts
from prereg.study.counts import Observed
from prereg.study.layout import Study
from prereg.study.lock import Lock
from prereg.study.pilots import DisclosedPilot
from prereg.study.records import RunLog
from prereg.study.registration import Registration
from prereg.trust.cosignatures import Cosignature
from prereg.trust.pdf import SignedPdf
from prereg.trust.seals import Seal
from prereg.trust.timestamps import read_roots
from prereg.verification.checks import Check, EarlierPlan, Kind, Verification


def _hash_start(text: str | None, flag: str) -> str | None:
    if text is None:
        return None
    digits = re.sub(r"[\s:]", "", text).lower()
    # Anyone could find another key or plan that shares a shorter start.
    if not re.fullmatch(f"[0-9a-f]{{{LOCK_ID_LENGTH},64}}", digits):
        raise InputError(f"{flag} needs {LOCK_ID_LENGTH} to 64 hexadecimal digits, not {text!r}.")
    return digits


@dataclass(frozen=True)
class Expected:
    """What the verifier knows from elsewhere: the starts of hashes, and a timestamp authority's root."""

    lock: str | None = None
    signer: str | None = None
    tsa_root: Path | None = None
    cosigners: tuple[str, ...] = ()
    later_signers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "lock", _hash_start(self.lock, "--lock"))
        object.__setattr__(self, "signer", _hash_start(self.signer, "--signer"))
        object.__setattr__(
            self, "cosigners", tuple(_hash_start(each, "--cosigner") for each in self.cosigners)
        )
        later = tuple(_hash_start(each, "--later-signer") for each in self.later_signers)
        object.__setattr__(self, "later_signers", later)
        if later and self.signer is None:
            raise InputError("--later-signer names a key besides the lock's. Give the lock's as --signer.")
        if self.tsa_root is not None:
            read_roots(self.tsa_root)


def _earlier_plan(step: LateAmendment) -> EarlierPlan:
    plan = step.parent.plan
    predictions = stated_predictions(plan, step.results, step.predictions)
    if step.unfinished:
        predictions = tuple(replace(each, outcome=None) for each in predictions)
    return EarlierPlan(
        step.parent.id,
        step.amends.answers,
        step.changes,
        plan.protocol.criteria,
        step.results,
        predictions,
        tuple(step.unfinished),
    )


@dataclass
class Evidence:
    """A field is set only by a check that passed.

    `files` maps each path in the study that a signature covers to its hash: a bundle holds exactly these.
    `related_locks` maps the SHA-256 of each other checked lock to this study's relation to it, such as
    "amends"; `--lock` accepts those too.
    """

    kind: Kind
    study: Study
    expected: Expected
    signers: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    related_locks: dict[str, str] = field(default_factory=dict)
    lock: Lock | None = None
    lineage: Lineage | None = None
    lock_dated: bool = False
    text_checked: bool = False
    late: list[LateAmendment] = field(default_factory=list)
    rooted: bool = False
    before_beacon: bool = False
    pilots: tuple[DisclosedPilot, ...] = ()
    run_seal: Seal | None = None
    run_log: RunLog | None = None
    run_counts: RunCounts | None = None
    attached: Observed | None = None
    codes: AuditCodes | None = None
    audit: AuditSummary | None = None
    results: Results | None = None
    report_seal: Seal | None = None
    pdf: SignedPdf | None = None
    registrations: list[Registration] = field(default_factory=list)
    cosignatures: list[Cosignature] = field(default_factory=list)
    declared: tuple[str, ...] = ()

    @property
    def cosigners(self) -> list[Cosignature]:
        """Those on this very lock."""
        return [each for each in self.cosignatures if self.lock and each.lock == self.lock.sha256]

    def conclude(self, checks: list[Check]) -> Verification:
        return Verification(
            kind=self.kind,
            lock_id=self.lock.id if self.lock else None,
            title=self.lock.plan.protocol.title if self.lock else None,
            checks=tuple(checks),
            signers=self.signers,
            results=self.results,
            not_proven=self._not_proven(),
            criteria=self.lock.plan.protocol.criteria if self.lock else None,
            cosigners={each.signer: each.author for each in self.cosigners},
            predictions=self._predictions(),
            earlier_plans=tuple(map(_earlier_plan, self.late)),
        )

    def _predictions(self) -> tuple[StatedPrediction, ...]:
        if self.lock is None:
            return ()
        plan, protocol = self.lock.plan, self.lock.plan.protocol
        try:
            assess = analysis_of(plan).assess_predictions
        except (CheckError, InputError):
            return ()  # A check has named the fault.
        assessed = assess(protocol.predictions, protocol, self.results) if self.results else ()
        return stated_predictions(plan, self.results, assessed)

    def _not_proven(self) -> tuple[str, ...]:
        limits = {
            WHO: self.expected.signer is None,
            COSIGNERS: bool(self.cosignatures),
            WHEN: self.lock is not None and not self.lock_dated,
            TEXT: self.lock is not None and self.kind != "pdf" and not self.text_checked,
            PROSE: self.text_checked,
            EARLIER_COUNTS: bool(self.late),
            UNCODED: self.audit is not None and self.audit.coded < self.audit.sampled,
            NOTHING_FIRST: self.lock is not None,
            DRAWN_ONCE: self.rooted and not self.before_beacon,
            ONE_PLAN: self.before_beacon,
            EVERY_PILOT: self.rooted or bool(self.pilots),
            MODEL_RAN: self.results is not None,
            WHICH_MODEL: self.lock is not None and bool(served_names(self.lock.plan.protocol)),
            COUNTS_TRUE: self.kind == "pdf" and self.results is not None,
            PAGES: self.pdf is not None and self.results is not None,
            CONTENT: self.pdf is not None and self.results is None and self.kind == "pdf",
        }
        return tuple(sentence for sentence, applies in limits.items() if applies)


WHICH_MODEL = "Which model a server ran: nothing pins a served model, and a replay needs weights."
WHO = "Who signed: anyone can make a key. Get the authors' fingerprint from them and give it as --signer."
COSIGNERS = (
    "Who co-signed, or when: the name and the date are each key's own word. Get a co-author's fingerprint "
    "from them and give it as --cosigner. They signed the plan, not its results."
)
WHEN = "When the lock was made: without a timestamp checked by --tsa-root, its date is the authors' word."
TEXT = "That the preregistration's text and PDF say what the lock says. Compare them with its predictions."
PROSE = "That the preregistration's PDF, and its text outside those tables, say what the lock says."
EARLIER_COUNTS = (
    "What an earlier plan gave: its counts are the authors' word, unless this run holds those answers."
)
UNCODED = "That the audit's uncoded answers were left out by chance."
NOTHING_FIRST = "That no other run, lock or key was tried first."
DRAWN_ONCE = "That the plan was new: an author can run it in private, change a comma and draw again."
ONE_PLAN = (
    "That this was the only plan: an author can stamp many plans and show one, unless the lock was public "
    "before the beacon's round."
)
EVERY_PILOT = "That every pilot is disclosed: one that was run elsewhere, or deleted, is not found."
MODEL_RAN = "That the model wrote these answers and the judge gave these labels. --replay N tests a sample."
COUNTS_TRUE = "That the counts are those of any answers: a PDF holds none. Verify the bundle."
PAGES = "That the pages say what the attached results say. Compare them with the recomputed verdicts."
CONTENT = "That anything this PDF says is true: no result in it was recomputed."
