"""Download all that an offline run needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prereg.errors import try_all
from prereg.execution.job import Job
from prereg.execution.judging import judge_folder, scorer_folder
from prereg.files.digests import sha256_bytes
from prereg.locking.pinning import pin_protocol
from prereg.locking.unchanged import unchanged_protocol
from prereg.protocol.plan import canonical_bytes
from prereg.protocol.reader import read_protocol
from prereg.study.layout import Study
from prereg.study.progress import SILENT, Progress
from prereg.subjects.interface import Placement
from prereg.trust.locks import check_lock


@dataclass(frozen=True)
class Fetched:
    subjects: list[str]
    judge: str


def fetch_models(job: Job, names: Sequence[str], progress: Progress, *, to_run: bool = False) -> None:
    """Download and check the judge and these subjects; one error names all that are out of reach."""
    sources = job.sources
    if to_run and not (sources.judge.served and all(sources.subject(name).served for name in names)):
        from prereg.subjects.weights.devices import resolve_device

        resolve_device(job.place.device)
    steps: list[Callable[[], object]] = [partial(job.fetch, name) for name in names]
    if not sources.judge.served:
        steps.append(partial(judge_folder, job.sources.judge, job.plan.pins.judge, job.place.base))
    elif (scorer := job.plan.pins.judge.scorer) and sources.injected_subjects:
        steps.append(partial(scorer_folder, scorer, job.place.base))
    progress.stage("Fetching and checking the model files", len(steps))

    def take(step: Callable[[], object]) -> None:
        step()
        progress.advance(1)

    try_all(partial(take, step) for step in steps)


def fetch(study: Path | str = ".", *, progress: Progress = SILENT) -> Fetched:
    """Get the locked files or, before a lock, those that the protocol's names point to today."""
    place = Study.at(study)
    if place.lock.exists():
        lock = check_lock(place.lock)
        plan, sources = lock.plan, unchanged_protocol(place, lock)
    else:
        sources = read_protocol(place.protocol)
        plan = pin_protocol(sources, place.root, progress.note)
    names = [subject.name for subject in sources.subjects]
    fetch_models(
        Job(plan, sha256_bytes(canonical_bytes(plan)), sources, Placement(place.root)), names, progress
    )
    return Fetched(names, plan.pins.judge.model)
