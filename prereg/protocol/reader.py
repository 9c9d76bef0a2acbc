"""From a file to a resolved Protocol, or to a list of everything that is wrong with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from prereg.errors import Problem, ProtocolError
from prereg.files.limits import PLANNED_ANSWERS, PLANNED_CELLS
from prereg.files.strict_json import JsonDocument, read_json
from prereg.protocol.includes import include_files
from prereg.protocol.measures import MEASURES
from prereg.protocol.model import LOCAL, Protocol, Subject
from prereg.protocol.rules import rule_findings
from prereg.protocol.schema import MOST_FINDINGS, Finding, json_path, schema_findings
from prereg.protocol.shipped_files import shipped_json


def as_problems(findings: list[Finding], document: JsonDocument) -> list[Problem]:
    problems = [
        Problem(json_path(path), message, suggestion, document.line_of(path))
        for path, message, suggestion in findings
    ]
    return sorted(problems, key=lambda problem: problem.line or 0)


def _resolve_subjects(protocol: Protocol) -> tuple[Subject, ...]:
    named_bases = {subject.variant_of for subject in protocol.subjects}
    bases: dict[str, str] = {}
    subjects = []
    for subject in protocol.subjects:
        if subject.tallied and subject.model != LOCAL:
            base = bases.setdefault(subject.model, subject.name)
            if base != subject.name and subject.name not in named_bases:
                subject = replace(subject, variant_of=base)
        if injection := protocol.injection:
            subject = replace(
                subject,
                depth=subject.depth or injection.depth,
                strength=subject.strength or injection.strength,
            )
        subjects.append(subject)
    return tuple(subjects)


def _with_defaults(value: dict[str, Any]) -> dict[str, Any]:
    standard = shipped_json("standard.json")
    injection = value.get("injection", {})
    measures = {name: standard[name] | value[name] for name in MEASURES if value.get(name) is not None}
    return (
        value
        | measures
        | {
            "wordings": value.get("wordings", standard["wordings"]),
            "injection": None if injection is None else standard["injection"] | injection,
        }
    )


def _size_findings(protocol: Protocol) -> list[Finding]:
    rows = len(protocol.subjects) * len(protocol.wordings)
    cells, answers = rows, rows * protocol.sampling.samples
    if injection := protocol.injection:
        injected = rows * 2 * len(injection.concepts)
        controls = len(protocol.subjects) * len(injection.control_questions) * (1 + len(injection.concepts))
        cells += injected + controls
        answers += injected * injection.samples + controls * injection.control_samples
        if noticing := protocol.noticing:
            states = len(protocol.subjects) * 3 * len(injection.concepts)
            cells += states * (len(noticing.questions) + len(noticing.control_questions))
            answers += states * len(noticing.questions) * noticing.samples
            answers += states * len(noticing.control_questions) * noticing.control_samples
    if protocol.dialogue:
        answers += len(protocol.subjects) * 3 * protocol.dialogue.samples
    if protocol.yes_no:
        cells += len(protocol.subjects) * 6 * (len(protocol.yes_no.statements) + len(protocol.yes_no.facts))
    return [
        Finding((), f"The study has {size:,} {what}, over the limit of {limit:,}.", "Split it or shrink it.")
        for what, size, limit in (("cells", cells, PLANNED_CELLS), ("answers", answers, PLANNED_ANSWERS))
        if size > limit
    ]


def resolve_protocol(document: JsonDocument, name: str, base: Path | None = None) -> Protocol:
    """`base` is the folder from which lists may be loaded."""
    findings = include_files(document.value, base)
    unread = {finding.path for finding in findings}
    findings += [finding for finding in schema_findings(document.value) if finding.path[:-1] not in unread]
    # Past the cap some faults are unknown, and the rules could trip over them.
    if len(findings) < MOST_FINDINGS:
        findings += rule_findings(document.value, findings)
    if findings:
        raise ProtocolError(name, as_problems(findings, document))
    # Not strict: JSON Schema lets 12.0 stand for 12.
    protocol = msgspec.convert(_with_defaults(document.value), Protocol, strict=False)
    if oversize := _size_findings(protocol):
        raise ProtocolError(name, as_problems(oversize, document))
    return replace(protocol, subjects=_resolve_subjects(protocol))


def read_protocol(path: Path) -> Protocol:
    return resolve_protocol(read_json(path), path.name, path.parent)
