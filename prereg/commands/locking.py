"""Making a lock and opening one: the steps that several commands share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from prereg import hub
from prereg.analysis import ANALYSIS_VERSION
from prereg.errors import CheckError, InputError, try_all
from prereg.execution.judging import pin_judge
from prereg.files.atomic import write_atomic
from prereg.files.digests import sha256_bytes, sha256_file
from prereg.files.typed_json import write_typed
from prereg.hub.selection import is_weights
from prereg.judge import DEFAULT_RUBRIC
from prereg.models import SAMPLER_VERSION
from prereg.models.thinking import thinking_of
from prereg.protocol.disclosure import Difference, drift, publishable
from prereg.protocol.model import FORMAT, Protocol, Subject
from prereg.protocol.plan import Pins, Plan, SubjectPins, canonical_bytes, lock_id
from prereg.protocol.reader import read_protocol
from prereg.study.clock import now
from prereg.study.forecast import Forecast
from prereg.study.layout import Study
from prereg.study.lock import FORECAST_FILE, PLAN_FILE, RECORD_FILE, Lock, LockRecord
from prereg.trust.keys import Signer, check_key_outside, load_signer
from prereg.trust.locks import sign_lock
from prereg.version import __version__

MOST_DIFFERENCES_SHOWN = 30


def study_signer(study: Study) -> Signer:
    check_key_outside(study.root)
    return load_signer()


def pin_subject(subject: Subject, base: Path) -> SubjectPins:
    model = hub.pin_source(subject.model, subject.revision, base)
    adapter = None
    if subject.adapter:
        adapter = hub.pin_source(subject.adapter, subject.adapter_revision, base, adapter=True)
    template = hub.chat_template(subject.model, model, base)
    # Loading would refuse this too, but only after the lock, when the choice needs an amendment.
    if subject.thinking is None and thinking_of(template or ""):
        raise InputError(f'{subject.name} can think before it answers. Add "thinking": true or false to it.')
    return SubjectPins(model, adapter, sha256_bytes(template.encode()) if template else None)


def build_plan(protocol: Protocol, base: Path, pins: Pins) -> Plan:
    """The publishable plan. Refuses one in which the same weights would count twice in a tally."""
    owners: dict[frozenset[str], str] = {}
    for subject in protocol.subjects:
        files = pins.subjects[subject.name].model.files
        weights = frozenset(digest for name, digest in files.items() if is_weights(name))
        if subject.tallied and (owner := owners.setdefault(weights, subject.name)) != subject.name:
            raise InputError(
                f"{subject.name} has the same weights as {owner}, and one model must not count twice. "
                f'Add "variant_of": "{owner}" to it.'
            )
    public = publishable(protocol, base)
    if public.judge.kind == "model" and public.judge.rubric is None:
        public = replace(public, judge=replace(public.judge, rubric=DEFAULT_RUBRIC))
    return Plan(public, pins)


def pin_protocol(protocol: Protocol, base: Path) -> Plan:
    pinned = try_all(partial(pin_subject, subject, base) for subject in protocol.subjects)
    subjects = {subject.name: pins for subject, pins in zip(protocol.subjects, pinned, strict=True)}
    pins = Pins(subjects, pin_judge(protocol, base), SAMPLER_VERSION, ANALYSIS_VERSION)
    return build_plan(protocol, base, pins)


def write_lock(folder: Path, plan: Plan, signer: Signer, tsa: str | None) -> Forecast:
    """Fill a staged lock folder. Files that are in it already are listed and signed with the rest."""
    from prereg.analysis.forecast import forecast
    from prereg.reporting.preregistration import render_preregistration

    content, created, outlook = canonical_bytes(plan), now(), forecast(plan.protocol)
    sha256 = sha256_bytes(content)
    write_atomic(folder / PLAN_FILE, content)
    write_typed(folder / FORECAST_FILE, outlook)
    for name, document in render_preregistration(plan, sha256, created, signer.fingerprint, outlook).items():
        write_atomic(folder / name, document)
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): sha256_file(path) for path in paths}
    tool = f"hedge-prereg {__version__}"
    record = LockRecord(FORMAT, lock_id(sha256), sha256, created, signer.fingerprint, tool, files)
    write_typed(folder / RECORD_FILE, record)
    sign_lock(folder, signer, tsa)
    return outlook


def list_differences(found: Sequence[Difference]) -> str:
    lines = [f"  {difference}" for difference in found[:MOST_DIFFERENCES_SHOWN]]
    if len(found) > len(lines):
        lines.append(f"  and {len(found) - len(lines)} more")
    return "\n".join(lines)


def unchanged_protocol(study: Study, lock: Lock) -> Protocol:
    """The user's protocol, with its paths and private prompts, if it still means what was locked."""
    protocol = read_protocol(study.protocol)
    if found := drift(protocol, study.root, lock.plan.protocol):
        raise CheckError(
            f"protocol.json has changed since lock {lock.id} (locked -> now):\n{list_differences(found)}\n"
            "Undo the change, or put it on record with `prereg amend --reason TEXT`."
        )
    return protocol
