"""Where a study departs from the standard set-up, and where its run departs from its lock."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass

from prereg.elements.criteria import Criteria
from prereg.protocol.model import Protocol
from prereg.protocol.plan import Plan, lock_id
from prereg.protocol.standard import default_injection, is_standard
from prereg.reporting.numbers import counted, listed, setting, shortened
from prereg.study.records import RunLog, SubjectRun

# The essay gives these two as numbers. Every other threshold is the kit's reading of its words.
ESSAY_THRESHOLDS = ("band", "margin")

_MATERIALS = {
    "baseline_words": "baseline words",
    "neutral_prompts": "neutral prompts",
    "control_questions": "control questions",
}


@dataclass(frozen=True)
class Deviation:
    """One item of the list on page 1: a word or two, then a sentence or two."""

    topic: str
    text: str


def _changed_thresholds(criteria: Criteria) -> Iterator[Deviation]:
    usual = asdict(type(criteria)())
    changed = [
        f"{name} is {setting(value)}, not {'the essay’s' if name in ESSAY_THRESHOLDS else 'the kit’s'} "
        f"{setting(usual[name])}"
        for name, value in asdict(criteria).items()
        if value != usual[name]
    ]
    if changed:
        yield Deviation("Thresholds", f"As locked, {'; '.join(changed)}.")


def _changed_materials(protocol: Protocol) -> Iterator[Deviation]:
    if not is_standard(protocol):
        yield Deviation("Wordings", "The locked wordings are not the kit’s standard set.")
    if injection := protocol.injection:
        usual = default_injection(protocol.format)
        own = [
            words for name, words in _MATERIALS.items() if getattr(injection, name) != getattr(usual, name)
        ]
        if own:
            yield Deviation("Injection", f"The locked {listed(own)} are not the kit’s own.")


def plan_deviations(plan: Plan) -> Iterator[Deviation]:
    if amends := plan.amends:
        yield Deviation(
            "Amendment",
            f"This lock amends lock {lock_id(amends.lock)}, under which {counted(amends.answers, 'answer')} "
            f"had been drawn. Reason given: “{amends.reason}”",
        )
    if plan.replicates:
        yield Deviation("Replication", f"This study replicates lock {lock_id(plan.replicates.lock)}.")
    yield from _changed_materials(plan.protocol)
    yield from _changed_thresholds(plan.protocol.criteria)


def declared_deviations(declared: Iterable[str]) -> Iterator[Deviation]:
    return (Deviation("Declared by the authors", text) for text in declared)


def run_deviations(protocol: Protocol, log: RunLog, runs: Mapping[str, SubjectRun]) -> Iterator[Deviation]:
    recast = [
        f"{subject.name} ran in {runs[subject.name].dtype}, not {subject.dtype}"
        for subject in protocol.subjects
        if subject.dtype not in ("auto", runs[subject.name].dtype)
    ]
    if recast:
        yield Deviation("Precision", f"{listed(recast, most=3)}.")
    sampled = (attempt.environment for attempt in log.attempts if attempt.units and attempt.environment)
    if len({tuple(sorted(environment.items())) for environment in sampled}) > 1:
        yield Deviation("Environment", "It differed between attempts at the run; Provenance lists each.")
    notes = list(dict.fromkeys(note for attempt in log.attempts for note in attempt.notes))
    if notes:
        more = f" Provenance lists all {len(notes)} notes." if len(notes) > 1 else ""
        yield Deviation("Noted during the run", shortened(notes[0], 240) + more)
