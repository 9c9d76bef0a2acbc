"""From a file to a resolved Protocol, or to a list of everything that is wrong with it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import rfc8785

from prereg.elements.faults import Document, Fault
from prereg.elements.states import CONCEPT, RANDOM
from prereg.errors import Problem, ProtocolError
from prereg.files.limits import PLANNED_ANSWERS, PLANNED_CELLS
from prereg.files.shipped import shipped_json
from prereg.files.strict_json import JsonDocument, read_json
from prereg.protocol.authors import author_fields
from prereg.protocol.direction_rules import strengths_of
from prereg.protocol.formats import FORMATS, NEWEST_FORMAT, Format
from prereg.protocol.includes import include_files
from prereg.protocol.model import LOCAL, Protocol, Subject
from prereg.protocol.rules import rule_faults
from prereg.protocol.schema import MOST_FAULTS, json_path, schema_faults


def as_problems(faults: list[Fault], document: JsonDocument) -> list[Problem]:
    problems = [
        Problem(json_path(path), message, suggestion, document.line_of(path))
        for path, message, suggestion in faults
    ]
    return sorted(problems, key=lambda problem: problem.line or 0)


def _stand_ins(protocol: Protocol, named_bases: set[str | None]) -> dict[str, str]:
    """For each checkpoint that is to count in no tally, the one that stands for its series."""
    found: dict[str, str] = {}
    for series in protocol.series.values():
        if tallied := [subject.name for subject in series if subject.tallied]:
            head = next((name for name in reversed(tallied) if name in named_bases), tallied[-1])
            found |= {name: head for name in tallied if name != head and name not in named_bases}
    return found


def _resolve_subjects(protocol: Protocol) -> tuple[Subject, ...]:
    named_bases = {subject.variant_of for subject in protocol.subjects}
    stand_ins = _stand_ins(protocol, named_bases)
    bases: dict[str, str] = {}
    subjects = []
    for subject in protocol.subjects:
        if subject.tallied and subject.model != LOCAL and subject.name not in stand_ins:
            base = bases.setdefault(subject.model, subject.name)
            if base != subject.name and subject.name not in named_bases:
                subject = replace(subject, variant_of=base)
        subjects.append(subject.under(protocol.injection) if protocol.injection else subject)
    roots = {subject.name: subject.variant_of or subject.name for subject in subjects}
    return tuple(
        replace(each, variant_of=roots[stand_ins[each.name]]) if each.name in stand_ins else each
        for each in subjects
    )


def _format(document: JsonDocument, name: str) -> Format:
    """A document that names no format at all is held to the newest schema, which says so."""
    version = document.value.get("format") if isinstance(document.value, dict) else None
    if not isinstance(version, int | float) or version not in FORMATS:
        if type(version) is int and version > NEWEST_FORMAT:
            fault = Fault(
                ("format",), f"This prereg does not know format {version},", "so upgrade prereg to open it."
            )
            raise ProtocolError(name, as_problems([fault], document))
        version = NEWEST_FORMAT
    return FORMATS[int(version)]


def section_defaults(schema: Document, standard: Document, key: str) -> Document:
    fields = schema["properties"][key]["properties"].items()
    defaults: Document = {name: field["default"] for name, field in fields if "default" in field}
    return defaults | dict(standard.get(key, {}))


def _with_model(owner: Document) -> Document:
    return owner | {"model": owner["served"], "dtype": "auto"} if owner.get("served") else owner


def _typed(value: Document, form: Format, schema: Document, standard: Document) -> Protocol:
    # Not strict: JSON Schema lets 12.0 stand for 12.
    convert = partial(msgspec.convert, strict=False)
    for owner in (value.get("injection") or {}, *value["subjects"]):
        for direction in owner.get("directions", ()):
            direction["strength"] = strengths_of(direction)
    value = value | {
        "subjects": list(map(_with_model, value["subjects"])),
        "judge": _with_model(value.get("judge", {})),
    }
    sections = {
        key: None
        if (given := value.get(key, {})) is None
        else section_defaults(schema, standard, key) | given
        for key in ("criteria", "sampling", "injection")
    }
    # The standard instruction goes with the standard wordings. An author's own are asked as written.
    asked = {} if "wordings" in value else {key: standard.get(key) for key in ("wordings", "instruction")}
    protocol: Protocol = convert(asked | value | sections | author_fields(value["authors"]), Protocol)
    kept = value.get("questions")
    return replace(
        protocol,
        predictions=convert(value["predictions"], form.predictions),
        criteria=convert(sections["criteria"], form.criteria),
        wordings=tuple(
            replace(wording, instruction=protocol.instruction)
            for wording in protocol.wordings
            if kept is None or wording.question_id in kept
        ),
        measures={
            name: convert(kind.standard() | value[name], kind)
            for name, kind in form.measure_kinds.items()
            if value.get(name) is not None
        },
    )


def _size(protocol: Protocol) -> tuple[int, int]:
    """Cells and answers, worked out without listing a grid that may be huge."""
    subjects, injected = len(protocol.subjects), len(protocol.injected_subjects)
    concepts = len(protocol.injection.concepts) if protocol.injection else 0
    groups = [(subjects * len(protocol.wordings), protocol.sampling.samples)]
    if injection := protocol.injection:
        states = concepts * sum(len(subject.strengths) for subject in protocol.subjects)
        own = sum(len(each.strength) for subject in protocol.subjects for each in subject.directions)
        groups.append(((2 * states + own) * len(protocol.injected_wordings), injection.samples))
        groups.append(((injected + states) * len(injection.control_questions), injection.control_samples))
    stand_ins = [[f"{prefix}{number}" for prefix in (CONCEPT, RANDOM) for number in range(concepts)]]
    for measure in protocol.measures.values():
        for task in measure.tasks():
            takers = injected if task.needs_injection else subjects
            groups += [(takers, n) for each in task.wordings for n in task.sizes(each, stand_ins).values()]
        groups += [(subjects * len(wordings), 0) for wordings in measure.readout_wordings().values()]
    return sum(cells for cells, _ in groups), sum(cells * size for cells, size in groups)


def _size_faults(protocol: Protocol) -> list[Fault]:
    cells, answers = _size(protocol)
    return [
        Fault((), f"The study has {size:,} {what}, over the limit of {limit:,}.", "Split it or shrink it.")
        for what, size, limit in (("cells", cells, PLANNED_CELLS), ("answers", answers, PLANNED_ANSWERS))
        if size > limit
    ]


def resolve_protocol(document: JsonDocument, name: str, base: Path | None = None) -> Protocol:
    """`base` is the folder from which lists may be loaded."""
    form = _format(document, name)
    schema, standard = form.full_schema(), shipped_json(form.standard)
    faults = include_files(document.value, schema, base)
    unread = {fault.path for fault in faults}
    faults += [fault for fault in schema_faults(document.value, schema) if fault.path[:-1] not in unread]
    # Past the cap some faults are unknown, and the rules could trip over them.
    if len(faults) < MOST_FAULTS:
        faults += rule_faults(document.value, faults, standard, form.measure_kinds)
    if faults:
        raise ProtocolError(name, as_problems(faults, document))
    # A chat template or a server could tell 2.0 from the lock's 2, and a replay has only the lock.
    value = msgspec.json.decode(rfc8785.dumps(document.value)) if form.reads_as_locked else document.value
    protocol = _typed(value, form, schema, standard)
    protocol = replace(protocol, subjects=_resolve_subjects(protocol))
    if oversize := _size_faults(protocol):
        raise ProtocolError(name, as_problems(oversize, document))
    return protocol


def read_protocol(path: Path) -> Protocol:
    return resolve_protocol(read_json(path), path.name, path.parent)
