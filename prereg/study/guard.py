"""One command at a time writes to a study."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from prereg.errors import InputError, RunError
from prereg.files.atomic import remove_partials
from prereg.study.handover import finish_handover
from prereg.study.layout import Study


@contextmanager
def sole_writer(study: Study) -> Iterator[None]:
    """Hold the study, and clear what a killed command left. The system frees it if the process dies."""
    if not (study.protocol.exists() or study.lock.exists()):
        raise InputError(f"There is no study at {study.root}. Name the folder that holds protocol.json.")
    # One instance for each path lets `execute` call `report` without letting go.
    guard = FileLock(study.root.resolve() / ".prereg-busy", timeout=0, is_singleton=True)
    try:
        guard.acquire()
    except Timeout:
        raise RunError(
            f"Another prereg command is working in {study.root}. Wait for it or stop it, then repeat."
        ) from None
    try:
        finish_handover(study)
        for folder in (study.root, study.lock, study.run, *study.run.glob("*/"), study.report):
            remove_partials(folder)
        yield
    finally:
        guard.release()
