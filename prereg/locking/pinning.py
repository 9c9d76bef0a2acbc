"""From a protocol to a plan: pinning its subjects, its judge and the versions of its format."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from prereg import hub
from prereg.errors import InputError, try_all
from prereg.files.limits import MIB, PLAN_BYTES
from prereg.hub.selection import is_weights
from prereg.judge.accuracy import accuracy_of
from prereg.judge.card import builtin_pins, judge_digest
from prereg.judge.interface import MODEL_JUDGE_VERSION, SERVED_JUDGE_VERSION
from prereg.judge.noticing.card import scorer_pins
from prereg.judge.rubric import with_rubric
from prereg.locking.vectors import with_vectors
from prereg.protocol.disclosure import publishable
from prereg.protocol.formats import FORMATS, NEWEST_FORMAT
from prereg.protocol.model import JudgeChoice, Protocol, Subject
from prereg.protocol.plan import (
    JudgePins,
    Pins,
    Plan,
    SubjectPins,
    as_stored,
    canonical_bytes,
    parse_plan,
)
from prereg.protocol.requests import served_pin
from prereg.subjects.sources import require_abilities, source_of
from prereg.trust.room import require_room


def pin_subject(subject: Subject, base: Path, note: hub.Note, protocol: Protocol) -> SubjectPins:
    return source_of(subject).pin(subject, base, note, protocol)


def pin_subjects(
    subjects: Sequence[Subject], protocol: Protocol, base: Path, note: hub.Note
) -> dict[str, SubjectPins]:
    """With their vector files. One error names all that fail."""

    def pin(subject: Subject) -> tuple[str, SubjectPins]:
        return subject.name, with_vectors(pin_subject(subject, base, note, protocol), subject, protocol, base)

    return dict(try_all(partial(pin, subject) for subject in subjects))


def pin_judge(protocol: Protocol | None, base: Path, note: hub.Note = warnings.warn) -> JudgePins:
    """Without a protocol, the newest format's."""
    if protocol is None or protocol.judge.model is None:
        return builtin_pins(FORMATS[protocol.format if protocol else NEWEST_FORMAT].judge)
    if protocol.judge.served:
        return JudgePins(SERVED_JUDGE_VERSION, protocol.judge.served, served_pin(protocol.judge))
    source = hub.pin_source(protocol.judge.model, protocol.judge.revision, base, note=note)
    return JudgePins(MODEL_JUDGE_VERSION, str(publishable(protocol, base).judge.model), source)


def format_pins(protocol: Protocol, subjects: dict[str, SubjectPins], judge: JudgePins) -> Pins:
    form = FORMATS[protocol.format]
    return Pins(subjects, judge, form.sampler, form.analysis)


def public_protocol(protocol: Protocol, base: Path) -> Protocol:
    """As a lock holds it."""
    public = publishable(protocol, base)
    return replace(public, judge=with_rubric(public.judge, FORMATS[protocol.format].judge))


def _with_card(pins: JudgePins, choice: JudgeChoice) -> JudgePins:
    """A model judge's errors come from the protocol's card, which must be of this very judge."""
    if choice.model is None:
        return pins
    if choice.card is None:
        return replace(pins, accuracy=None, confusion=None)
    if choice.card.judge != judge_digest(choice, pins):
        raise InputError(
            "The judge's card was measured with other model files or another rubric. Take it out of the "
            "protocol, and run `prereg card` again."
        )
    return replace(pins, accuracy=accuracy_of(choice.card.confusion), confusion=choice.card.confusion)


def build_plan(protocol: Protocol, base: Path, pins: Pins) -> Plan:
    """The publishable plan. Refuses one in which the same weights would count twice in a tally."""
    require_room(protocol)
    owners: dict[frozenset[str], str] = {}
    for subject in protocol.subjects:
        require_abilities(subject, protocol)
        files = pins.subjects[subject.name].model.files
        weights = frozenset(digest for name, digest in files.items() if is_weights(name))
        weights = frozenset({subject.served}) if subject.served else weights
        if subject.tallied and (owner := owners.setdefault(weights, subject.name)) != subject.name:
            raise InputError(
                f"{subject.name} has the same weights as {owner}, and one model must not count twice. "
                f'Add "variant_of": "{owner}" to it.'
            )
    public = public_protocol(protocol, base)
    judge = replace(pins.judge, scorer=scorer_pins() if public.has_scored_trials else None)
    plan = as_stored(Plan(public, replace(pins, judge=_with_card(judge, public.judge))))
    content = canonical_bytes(plan)
    if (size := len(content)) > PLAN_BYTES:
        raise InputError(
            f"With its vectors and texts the plan takes {size / MIB:.1f} MiB, over the limit of "
            f"{PLAN_BYTES // MIB}. Use fewer directions, or split the subjects between studies."
        )
    # Any other limit of its readers is met here, before the plan is signed.
    parse_plan(content)
    return plan


def pin_protocol(protocol: Protocol, base: Path, note: hub.Note) -> Plan:
    subjects = pin_subjects(protocol.subjects, protocol, base, note)
    pins = format_pins(protocol, subjects, pin_judge(protocol, base, note))
    return build_plan(protocol, base, pins)
