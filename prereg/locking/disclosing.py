"""What a new lock says of the pilots beside it. A pilot that is unfinished or damaged is disclosed too."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from prereg.design.tasks import SELF_REPORT
from prereg.elements.labels import LABELS
from prereg.elements.states import NONE
from prereg.errors import CheckError
from prereg.files.digests import sha256_file
from prereg.files.typed_json import read_typed
from prereg.protocol.documents import protocol_document
from prereg.protocol.plan import Plan
from prereg.study.clock import modified
from prereg.study.journal import intact_records
from prereg.study.layout import Study
from prereg.study.pilots import (
    PILOT_START,
    PILOT_SUMMARY,
    DisclosedPilot,
    PilotedSubject,
    PilotStart,
    pilots_in,
    read_curves,
)
from prereg.study.records import Answer, Labelled


def _subjects(pilot: Study) -> dict[str, PilotedSubject]:
    answers = Counter(answer.subject for answer in intact_records(pilot.answers, Answer))
    labels: dict[str, dict[str, int]] = defaultdict(lambda: dict.fromkeys(LABELS, 0))
    for each in intact_records(pilot.labels, Labelled):
        if (each.task, each.state) == (SELF_REPORT, NONE):
            labels[each.subject][each.label] += 1
    for name in answers:
        with suppress(CheckError):
            answers[name] += sum(len(point.answers) for point in read_curves(pilot, name))
    return {name: PilotedSubject(count, labels.get(name, {})) for name, count in answers.items()}


def _disclosed(pilot: Study, plan: Plan) -> DisclosedPilot:
    try:
        start = read_typed(pilot.root / PILOT_START, PilotStart)
    except CheckError:
        start = PilotStart(modified(pilot.root), {})
    now = msgspec.json.decode(msgspec.json.encode(protocol_document(plan.protocol)))
    subjects = _subjects(pilot)
    return DisclosedPilot(
        name=pilot.root.name.encode(errors="replace").decode(),
        started=start.started,
        finished=(pilot.root / PILOT_SUMMARY).exists(),
        answers=sum(each.answers for each in subjects.values()),
        subjects=subjects,
        changed=tuple(key for key in now | start.protocol if now.get(key) != start.protocol.get(key)),
        sha256=sha256_file(pilot.answers) if pilot.answers.is_file() else None,
    )


def _is_same(old: DisclosedPilot, new: DisclosedPilot) -> bool:
    """Renamed, or gone on with. A deleted pilot's number is used again, and times are in whole seconds."""
    has_gone_on = (old.name, old.started) == (new.name, new.started) and old.answers <= new.answers
    return has_gone_on or (old.sha256 is not None and old.sha256 == new.sha256)


def disclose_pilots(study: Study, plan: Plan, earlier: Sequence[DisclosedPilot] = ()) -> list[DisclosedPilot]:
    """Those that an amended lock disclosed stay, also if their folders are gone."""
    found = [each for pilot in pilots_in(study.pilots) if (each := _disclosed(pilot, plan)).answers]
    gone = [old for old in earlier if not any(_is_same(old, new) for new in found)]
    return [*gone, *found]
