"""All bundles of one lock, side by side. Counts are never summed, and no draw and no model counts twice."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from prereg.analysis.v1.results import Results
from prereg.analysis.v1.tally import NONSPECIFIC, Ballot
from prereg.analysis.v2.results import Overall2
from prereg.analysis.versions import Voting, analysis_of, results_under
from prereg.elements.phrases import listed
from prereg.errors import CheckError
from prereg.lineage.changes import design_deviations
from prereg.lineage.late import late_amendments
from prereg.lineage.pooled import (
    AgreementGroup,
    LeftOut,
    Pool,
    Pool2,
    PooledBundle,
    PooledBundle2,
    PooledHypothesis,
    PooledRun,
    PooledSubject,
)
from prereg.lineage.sameness import measure_key, method_key, subject_key
from prereg.lineage.studies import FinishedStudy
from prereg.measures.findings import Finding, MeasureResult
from prereg.protocol.model import LOCAL, Subject
from prereg.protocol.plan import Plan
from prereg.replication.comparing import agreement_of, rates_of
from prereg.replication.draws import weights_of
from prereg.replication.pooled_votes import opposed_keys, with_labels
from prereg.replication.registry import Entry, Listing, repeated_subjects
from prereg.reporting.words.late import changes, earlier_verdicts
from prereg.study.audit_codes import AuditCodes
from prereg.study.lock import Lock
from prereg.study.observed_files import observed_files


@dataclass
class _Gathered:
    name: str
    model: str
    untallied: str | None
    family: str | None
    runs: list[tuple[PooledRun, FinishedStudy]] = field(default_factory=list)
    # By measure, then by bundle: the voting runs that took it as the authors did.
    measures: dict[str, dict[int, MeasureResult]] = field(default_factory=dict)


def _model_of(subject: Subject) -> str:
    return f"{subject.served}, served and so not pinned" if subject.served else subject.model


class _Subjects:
    """The first subject on a model's weights speaks for that model; any other set-up is a variant."""

    def __init__(self, rules: Plan) -> None:
        self._as_locked = {subject.name: subject for subject in rules.protocol.subjects}
        self._owners: dict[object, str] = {}
        self.found: dict[bytes, _Gathered] = {}

    def _free_name(self, name: str) -> str:
        taken = {subject.name for subject in self.found.values()}
        names = (name if number == 1 else f"{name} ({number})" for number in range(1, len(taken) + 2))
        return next(each for each in names if each not in taken)

    def _declared(self, plan: Plan, subject: Subject) -> Subject:
        return subject if plan.replicates else self._as_locked.get(subject.name, subject)

    def _why_untallied(self, plan: Plan, subject: Subject, name: str) -> str | None:
        declared = self._declared(plan, subject)
        if not declared.tallied:
            return f"a variant of {declared.variant_of}" if declared.variant_of else "a reference model"
        marks = [weights_of(plan, subject.name), *([] if subject.model == LOCAL else [subject.model])]
        if owner := next((self._owners[mark] for mark in marks if mark in self._owners), None):
            return f"another set-up of {owner}"
        self._owners |= dict.fromkeys(marks, name)
        return None

    def of(self, plan: Plan, subject: Subject) -> _Gathered:
        key = subject_key(plan, subject.name)
        if key not in self.found:
            name = self._free_name(subject.name)
            untallied, family = self._why_untallied(plan, subject, name), self._declared(plan, subject).family
            self.found[key] = _Gathered(name, _model_of(subject), untallied, family)
        return self.found[key]


def _sift(entries: Sequence[Entry]) -> tuple[list[tuple[Entry, dict[str, Listing]]], list[LeftOut]]:
    """The first entry says whose lock this is. After that, an original outranks any copy of it."""
    signer = entries[0].listing.root_signer

    def rank(entry: Entry) -> tuple[bool, ...]:
        listing = entry.listing
        return listing.root_signer != signer, listing.role != "original", not entry.study.has_one_signer

    kept: list[tuple[Entry, dict[str, Listing]]] = []
    left_out = []
    for entry in sorted(entries, key=rank):
        try:
            kept.append((entry, repeated_subjects(entry, [each for each, _ in kept])))
        except CheckError as error:
            left_out.append(LeftOut(entry.listing.file, str(error)))
    return kept, left_out


def _notes(entry: Entry, rules: Lock, repeated: dict[str, Listing], votes: bool) -> Iterator[str]:
    lineage = entry.study.lineage
    if lineage.reuses_a_key:
        yield "Not independent: its key also signed the study that it replicates."
    if not entry.study.has_one_signer:
        yield "Its run or report is signed with another key than its lock."
    if amends := lineage.lock.plan.amends:
        yield f"Amended, last when {amends.answers:,} answers existed: “{amends.reason}”"
    for text in entry.study.declared:
        yield f"Its authors declare: “{text}”"
    if lineage.lock.plan.protocol.criteria != rules.plan.protocol.criteria:
        yield "Its own report uses other criteria than this one."
    if not votes:
        yield "It changes the authors’ questions, injection, sampling or judge, so its runs cast no vote."
    for name, listing in repeated.items():
        yield f"Its draws of {name} are those of {listing.file}, and count only there."


def _changed_late(entry: Entry, entries: Sequence[Entry]) -> Iterator[str]:
    """A bundle of the earlier lock shows whether the counts that an amendment keeps are true."""
    for step in late_amendments(entry.study.lineage):
        if step.changes and step.keeps_counts:
            then = earlier_verdicts(step, 5)
            yield f"Its plan was changed after answers existed: {changes(step.changes, 6)}. {then}"
        for other in (each for each in entries if each.study.lock == step.parent and step.keeps_counts):
            kept, filed = step.observed, observed_files(other.run_counts, step.lock.format)
            if kept is None or observed_files(kept, step.lock.format) != filed:
                yield f"The counts that it keeps of lock {step.parent.id} differ from {other.listing.file}."


def _drawn_twice(entry: Entry, kept: Sequence[tuple[Entry, dict[str, Listing]]]) -> Iterator[str]:
    """Where streams follow from the lock's text, one key can draw again by editing that text."""
    drawn = [
        (each, {subject_key(each.study.lock.plan, name): name for name in each.draws if name not in repeated})
        for each, repeated in kept
        if each.listing.signer == entry.listing.signer and not each.study.lineage.reuses_a_key
    ]
    own = next((subjects for each, subjects in drawn if each is entry), {})
    for other, subjects in drawn:
        if other is not entry and (shared := [name for key, name in own.items() if key in subjects]):
            yield f"Its key also signed {other.listing.file}, which has other draws of {listed(shared)}."


def _cosigned(entry: Entry, kept: Sequence[tuple[Entry, dict[str, Listing]]]) -> Iterator[str]:
    for other, _ in kept:
        if entry.listing.role == "replication" and entry.listing.signer in other.cosigners:
            yield f"Not independent: its key co-signed {other.listing.file}."


def _bundle(number: int, entry: Entry, results: Results, notes: tuple[str, ...]) -> PooledBundle:
    listing, lock = entry.listing, entry.study.lock
    authors_plan = entry.study.lineage.studies[0].lock.plan
    bundle = PooledBundle(
        number=number,
        file=listing.file,
        sha256=listing.sha256,
        lock_id=lock.id,
        role=listing.role,
        signer=listing.signer,
        authors=lock.plan.protocol.authors,
        locked=lock.record.created,
        answers=sum(result.answers for result in results.subjects.values()),
        overall=results.overall,
        deviations=tuple(design_deviations(authors_plan, lock.plan)),
        notes=notes,
    )
    if not isinstance(results.overall, Overall2):
        return bundle
    codes = entry.codes or AuditCodes((), ())
    return PooledBundle2(**vars(bundle), audited=codes.coded, audited_by=codes.who)


def _groups(subject: _Gathered, confidence: float) -> Iterator[AgreementGroup]:
    alike: dict[bytes, list[tuple[PooledRun, FinishedStudy]]] = {}
    for run, study in subject.runs:
        alike.setdefault(rates_of(study, run.name), []).append((run, study))
    for runs in alike.values():
        tests = agreement_of([(study, run.name) for run, study in runs], confidence)
        yield AgreementGroup(tuple(run.bundle for run, _ in runs), tests)


def _conclude(subject: _Gathered, voting: Voting, confidence: float) -> tuple[PooledSubject, Ballot]:
    ballots = [voting.ballot(run.result) for run, _ in subject.runs if run.votes]
    joint = voting.joint_ballot(ballots)
    pooled = PooledSubject(
        name=subject.name,
        model=subject.model,
        untallied=subject.untallied or (None if ballots else "run only by another method"),
        prediction=joint.prediction,
        r_band=joint.r_band,
        nonspecific=NONSPECIFIC in joint.flags,
        opposed=opposed_keys(ballots),
        runs=tuple(run for run, _ in subject.runs),
        groups=tuple(_groups(subject, confidence)),
    )
    return with_labels(pooled, joint, subject.family)


def _pool_measure(name: str, rules: Plan, subjects: Collection[_Gathered]) -> Iterator[PooledHypothesis]:
    measure, voting = rules.protocol.measures[name], analysis_of(rules).voting
    families = {subject.name: subject.family for subject in subjects}
    for hypothesis in measure.hypotheses():
        runs: dict[str, Finding] = {}
        votes = {}
        for subject in subjects:
            found = {
                number: run.findings[hypothesis.key] for number, run in subject.measures.get(name, {}).items()
            }
            runs |= {f"{subject.name}, bundle {number}": finding for number, finding in found.items()}
            if found and subject.untallied is None:
                votes[subject.name] = voting.joint_vote([finding.verdict for finding in found.values()])
        overall = voting.tally_hypothesis(votes, families, rules.protocol.criteria.min_models)
        yield PooledHypothesis(hypothesis, measure.predictions.get(hypothesis.key), runs, overall)


def pool_entries(entries: Sequence[Entry], failed: Sequence[LeftOut] = ()) -> Pool:
    """`entries` have one root lock, and come in order of filing."""
    kept, left_out = _sift(entries)
    authors = [entry.study.lineage.studies[0] for entry, _ in kept]
    rules, criteria = authors[0].before_answers, authors[0].before_answers.plan.protocol.criteria
    methods = {method_key(lock.plan) for study in authors for lock in study.locks}
    subjects, voting = _Subjects(rules.plan), analysis_of(rules.plan).voting
    for study in authors:
        for subject in study.lock.plan.protocol.subjects:
            subjects.of(study.lock.plan, subject)

    bundles = []
    for number, (entry, repeated) in enumerate(kept, 1):
        plan, results = entry.study.lock.plan, entry.study.results
        if not plan.protocol.has_rules_of(rules.plan.protocol) or entry.study.lineage.rules_changed_late:
            results = results_under(rules.plan, plan, entry.run_counts, entry.codes)
        votes = method_key(plan) in methods
        notes = list(_notes(entry, rules, repeated, votes))
        notes += _changed_late(entry, entries)
        notes += _cosigned(entry, kept)
        if isinstance(results.overall, Overall2):
            notes += _drawn_twice(entry, kept)
        bundles.append(_bundle(number, entry, results, tuple(notes)))
        for subject in plan.protocol.subjects:
            if (name := subject.name) not in repeated:
                run = PooledRun(number, name, results.subjects[name], entry.run_counts.doses.get(name), votes)
                gathered = subjects.of(plan, subject)
                gathered.runs.append((run, entry.study))
                for key, found in results.measures.items():
                    if votes and measure_key(plan, key) == measure_key(rules.plan, key):
                        gathered.measures.setdefault(key, {})[number] = found.subjects[name]

    concluded = [
        _conclude(each, voting, criteria.confidence) for each in subjects.found.values() if each.runs
    ]
    ballots = {subject.name: ballot for subject, ballot in concluded if subject.untallied is None}
    root, overall = authors[0].root, voting.tally_subjects(ballots, criteria.min_models)
    kind: type[Pool] = Pool2 if isinstance(overall, Overall2) else Pool
    return kind(
        lock=root.sha256,
        title=authors[0].lock.plan.protocol.title,
        signer=root.record.signer,
        rules=rules.id,
        criteria=criteria,
        predictions=rules.plan.protocol.predictions,
        overall=overall,
        subjects=tuple(subject for subject, _ in concluded),
        bundles=tuple(bundles),
        left_out=(*failed, *left_out),
        measures={
            name: list(_pool_measure(name, rules.plan, subjects.found.values()))
            for name in rules.plan.protocol.measures
        },
    )
