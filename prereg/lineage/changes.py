"""How one plan, or one run, differs from another. All of it is computed; none is declared by an author."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from prereg.files.digests import sha256_bytes
from prereg.lineage.studies import FinishedStudy
from prereg.protocol.documents import protocol_document
from prereg.protocol.plan import Plan, SourcePin
from prereg.study.records import RunLog, SubjectRun

PLAN, VERSIONS, HARDWARE, RUN = "Plan", "Versions", "Hardware", "Run"
ABSENT = "absent"

_HARDWARE_KEYS = ("system", "device", "processor", "threads", "gpus")
_LONGEST_VALUE = 160


@dataclass(frozen=True)
class Change:
    topic: str
    item: str
    before: str
    after: str


def _digest(value: object) -> str:
    return sha256_bytes(msgspec.json.encode(value, order="deterministic"))[:12]


def _files(pin: SourcePin | None) -> str | None:
    return None if pin is None else f"hash {_digest(pin.files)}"


def _shown(value: object) -> str:
    if value is None:
        return ABSENT
    if isinstance(value, dict):
        return str(value.get("model") or value.get("question") or "present")
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    # The hash keeps two long values apart when their beginnings are the same.
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (hash {_digest(text)})"


def _compare(topic: str, before: Any, after: Any, path: tuple[str, ...] = ()) -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _compare(topic, before.get(key), after.get(key), (*path, key))
    elif before != after:
        yield Change(topic, ".".join(path), _shown(before), _shown(after))


def _outline(plan: Plan) -> dict[str, Any]:
    """Subjects and wordings go by name, so that leaving one out is one change and not a shift of all."""
    outline: dict[str, Any] = protocol_document(plan.protocol)
    outline["wordings"] = {wording["id"]: wording for wording in outline["wordings"]}
    outline["subjects"] = {subject["name"]: subject for subject in outline["subjects"]}
    outline["beacon"] = outline.get("beacon", {"round": None})
    # Every subject lists the study's directions too.
    (outline["injection"] or {}).pop("directions", None)
    for name, pins in plan.pins.subjects.items():
        directions = {each["name"]: each for each in outline["subjects"][name].get("directions", ())}
        for direction, pin in pins.vectors.items():
            directions[direction]["file"] = (
                f"hash {pin.sha256[:12]}, {pin.tensor}, vector {_digest(pin.values)}"
            )
        outline["subjects"][name] |= {
            "directions": directions,
            "model files": None if plan.protocol.subject(name).served else _files(pins.model),
            "adapter files": _files(pins.adapter),
        }
    judge = plan.pins.judge
    outline["judge"] |= {
        "version": judge.version,
        "files": None if plan.protocol.judge.served else _files(judge.source),
        "weights": judge.adapter_sha256 and f"hash {judge.adapter_sha256[:12]}",
        "measured errors": judge.confusion and f"hash {_digest(judge.confusion)}",
    }
    if judge.scorer:
        outline["noticing"]["scorer"] = f"hash {_digest(judge.scorer)}"
    return outline | {"sampler version": plan.pins.sampler, "analysis version": plan.pins.analysis}


def plan_changes(before: Plan, after: Plan) -> list[Change]:
    return list(_compare(PLAN, _outline(before), _outline(after)))


def _environment(log: RunLog) -> dict[str, str]:
    values: dict[str, dict[str, None]] = {}
    for attempt in log.attempts:
        for key, value in attempt.environment.items():
            values.setdefault(key, {})[value] = None
    return {key: "; ".join(found) for key, found in values.items()}


def _shared_prompts(run: SubjectRun, other: SubjectRun) -> Mapping[str, object]:
    """A measure that only one study took is a deviation of the plan, and no change of the prompts."""
    return {task: prompts for task, prompts in run.prompts.items() if task in other.prompts}


def _as_run(study: FinishedStudy, other: FinishedStudy) -> Mapping[str, object]:
    return {
        name: {
            "dtype": run.dtype,
            "sampler path": run.sampler_path,
            "rendered prompts": f"hash {_digest(_shared_prompts(run, other.subject_runs[name]))}",
            "injection block": run.dose and run.dose.block,
            "dose": run.dose and run.dose.strength,
        }
        for name, run in study.subject_runs.items()
        if name in other.subject_runs
    }


def design_deviations(original: Plan, replication: Plan) -> list[Change]:
    """Who replicates, what they knew and the round that they draw from differ as a matter of course."""
    found = plan_changes(original, replication)
    return [change for change in found if change.item not in ("authors", "foreknowledge", "beacon.round")]


def deviations(original: FinishedStudy, replication: FinishedStudy) -> list[Change]:
    machines = [
        _environment(study.run_log) | {"prereg": study.lock.record.tool} for study in (original, replication)
    ]
    software = [{key: value for key, value in each.items() if key not in _HARDWARE_KEYS} for each in machines]
    hardware = [{key: each.get(key) for key in _HARDWARE_KEYS} for each in machines]
    return [
        *design_deviations(original.lock.plan, replication.lock.plan),
        *_compare(RUN, _as_run(original, replication), _as_run(replication, original)),
        *_compare(VERSIONS, software[0], software[1]),
        *_compare(HARDWARE, hardware[0], hardware[1]),
    ]
