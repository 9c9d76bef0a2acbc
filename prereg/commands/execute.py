"""Run a locked study: sample, label, analyse, render."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from prereg.analysis.v1.results import AssessedPrediction, Results
from prereg.commands.fetch import fetch_models
from prereg.commands.report import report
from prereg.design.grid import planned_cells
from prereg.elements.criteria import Criteria
from prereg.elements.phrases import counted, duration, listed
from prereg.errors import CheckError, InputError
from prereg.execution.beacon import settle_beacon
from prereg.execution.job import Job
from prereg.execution.piloting import piloted_seconds
from prereg.execution.run import Run
from prereg.execution.runner import Runner, in_process
from prereg.execution.servers import keeping_replies, request_counts, try_servers
from prereg.locking.unchanged import unchanged_protocol
from prereg.locking.writing import study_signer
from prereg.protocol.model import Subject
from prereg.serving.endpoints import CONCURRENCY, read_endpoints
from prereg.study.guard import sole_writer
from prereg.study.layout import Study
from prereg.study.lock import Lock, read_run_log, require_clock_after
from prereg.study.progress import SILENT, Progress
from prereg.study.records import RunLog
from prereg.subjects.interface import Placement
from prereg.trust.locks import check_lock
from prereg.trust.seals import SEAL, check_seal, is_sealed, seal_folder


@dataclass(frozen=True)
class Executed:
    """`sampled` of the study's `answers` were drawn by this call. Without a report, the rest is None.

    `remaining` names the subjects that `only` left unfinished. The run is sealed and reported once none is.
    """

    lock_id: str
    answers: int
    sampled: int
    results: Results | None
    pdf: Path | None
    original_criteria: Results | None
    predictions: tuple[AssessedPrediction, ...] = ()
    remaining: tuple[str, ...] = ()
    criteria: Criteria | None = None
    first_criteria: Criteria | None = None


def _check_placement(scheduler: str | None, workers: int | None, threads: int | None) -> None:
    if scheduler and workers:
        raise InputError("--scheduler uses a cluster and --workers starts one. Give only one of them.")
    if any(count is not None and count < 1 for count in (workers, threads)):
        raise InputError("--workers and --threads must be at least 1.")
    if (scheduler or workers) and not find_spec("distributed"):
        raise InputError('Clusters need Dask. In the kit\'s folder, run: pip install ".[cluster]"')


def _runner(
    job: Job, scheduler: str | None, workers: int | None, progress: Progress
) -> AbstractContextManager[Runner]:
    if not (scheduler or workers):
        return in_process(job)
    from prereg.execution.cluster import on_cluster

    return on_cluster(job, scheduler, workers or 1, progress)


def _open_run(study: Study, lock: Lock, log: RunLog, progress: Progress) -> Run | None:
    """None if the run is finished and whole. A finished run is reopened only to redo work that was lost."""
    if not is_sealed(study.run):
        return Run(study, lock.plan, log, progress)
    try:
        check_seal(study.run)
    except CheckError as error:
        run = Run(study, lock.plan, log, progress)
        if not run.has_work():
            raise CheckError(
                f"{error} No work is missing, so the run cannot be mended: restore run/ from a copy, or move "
                "it away to sample everything again."
            ) from None
        (study.run / SEAL).unlink()
        return run
    return None


def _to_do(study: Study, lock: Lock, run: Run, subjects: Sequence[Subject]) -> str:
    answers = {subject.name: run.unsampled(subject) for subject in subjects}
    total, limit = sum(answers.values()), lock.plan.protocol.sampling.max_new_tokens
    each = (
        listed([f"{name} {count:,}" for name, count in answers.items()])
        if len(answers) > 1
        else "".join(answers)
    )
    sampling = (
        f"{counted(total, 'answer')} to sample ({each}), of up to {limit:,} tokens each, and "
        if total
        else ""
    )
    said = f"To do: {sampling}{total + run.unlabelled:,} to label."
    if run.stored:
        said += f" {run.stored:,} of the study's {run.planned:,} answers exist already."
    if total and (seconds := piloted_seconds(study, lock.plan, answers)):
        said += f" At the pilot's speed, that takes about {duration(seconds)}."
    return " ".join([said, *request_counts(lock.plan.protocol, answers, total + run.unlabelled)])


def _other_key(lock: Lock, fingerprint: str) -> str:
    return (
        f"Your key ({fingerprint}) did not sign lock {lock.id}. If it signs the finished run, the report "
        "says so, and `verify --signer` needs it as --later-signer. To avoid that, set PREREG_HOME to the "
        "folder of the lock's key before the last subject is run."
    )


def _work(
    run: Run,
    job: Job,
    subjects: Sequence[Subject],
    scheduler: str | None,
    workers: int | None,
    progress: Progress,
) -> None:
    try_servers(job, subjects, progress)
    if not scheduler:
        fetch_models(job, [subject.name for subject in subjects], progress, to_run=True)
    # Servers are asked from this process alone, so that no address or key reaches a cluster.
    for_workers = replace(job, place=replace(job.place, endpoints={}))
    with _runner(for_workers, scheduler, workers, progress) as runner, in_process(job) as here, run.attempt():
        for subject in subjects:
            run.sample(here if subject.served else runner, subject)
        run.label(here if job.sources.judge.served else runner)


def execute(
    study: Path | str = ".",
    *,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    trust_remote_code: bool = False,
    render: bool = True,
    only: Sequence[str] = (),
    progress: Progress = SILENT,
    endpoints: Mapping[str, str] | None = None,
    key_from: Mapping[str, str] | None = None,
    concurrency: int = CONCURRENCY,
    beacon: Path | str | None = None,
    fetch_beacon: bool = False,
) -> Executed:
    """Run the locked plan, or go on with it. The arguments say where and how fast, never what.

    With `render=False` it stops before the report, and so needs no Pango. `only` names the subjects
    to run now; their answers are the same as in one call for all.

    For each served subject, and for a served `judge`, `endpoints` gives the server's base URL and `key_from`
    the name of the variable that holds its key. `concurrency` requests are under way at once.

    If the lock names a beacon round, the first call needs its signature: `beacon` is a file that holds it,
    and `fetch_beacon` asks drand for it.
    """
    from prereg.reporting import check_renderer

    _check_placement(scheduler, workers, threads)
    place = Study.at(study)
    with sole_writer(place):
        lock = check_lock(place.lock)
        sources = unchanged_protocol(place, lock)
        chosen = {subject.name for subject in sources.among(only)}
        servers = keeping_replies(read_endpoints(sources, endpoints, key_from, concurrency), place)
        # All that could stop the last step is checked before the long one.
        signer = study_signer(place)
        if render:
            check_renderer()
        log = read_run_log(place, lock)
        beacon_value = settle_beacon(place, lock, Path(beacon) if beacon else None, fetch_beacon)
        remaining: tuple[str, ...] = ()
        if run := _open_run(place, lock, log, progress):
            require_clock_after(lock)
            if signer.fingerprint != lock.record.signer:
                progress.note(_other_key(lock, signer.fingerprint))
            job = Job(
                lock.plan,
                lock.sha256,
                sources,
                Placement(place.root.resolve(), device, threads, trust_remote_code, servers),
                beacon=beacon_value,
            )
            unsampled = run.unsampled_subjects()
            subjects = [subject for subject in unsampled if subject.name in chosen]
            remaining = tuple(subject.name for subject in unsampled if subject.name not in chosen)
            if subjects or run.unlabelled or not remaining:
                progress.stage(_to_do(place, lock, run, subjects))
                _work(run, job, subjects, scheduler, workers, progress)
            if not remaining:
                seal_folder(place.run, run.files(), signer)
        reported = report(place.root, progress=progress) if render and not remaining else None
    return Executed(
        lock.id,
        sum(planned_cells(sources).values()),
        run.sampled if run else 0,
        reported.results if reported else None,
        reported.pdf if reported else None,
        reported.original_criteria if reported else None,
        reported.predictions if reported else (),
        remaining,
        reported.criteria if reported else None,
        reported.first_criteria if reported else None,
    )
