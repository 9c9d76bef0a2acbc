"""Swap a study's lock, run and report for those of its amendment, so that a kill at any step loses nothing.

The new parts are staged in one folder, which appears in one step. From then on only renames are left, and
whichever command holds the study next finishes them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from prereg.files.atomic import staged_folder, sync_folder
from prereg.study.layout import Study

_PENDING = ".amendment-"
_PARTS = ("report", "run", "private", "lock")


@contextmanager
def hand_over(study: Study, lock_id: str) -> Iterator[Study]:
    """Yield an empty study to fill. It replaces `study`, whose parts move to set-aside/`lock_id`/."""
    names = (lock_id if number == 1 else f"{lock_id}-{number}" for number in count(1))
    name = next(name for name in names if not (study.set_aside / name).exists())
    with staged_folder(study.root / (_PENDING + name)) as folder:
        for part in _PARTS:
            (folder / part).mkdir()
        yield Study(folder)
    finish_handover(study)


def finish_handover(study: Study) -> None:
    """A part that is still in the staged folder has not been swapped yet, even if it is empty."""
    for staged in study.root.glob(f"{_PENDING}*"):
        aside = study.set_aside / staged.name.removeprefix(_PENDING)
        aside.mkdir(parents=True, exist_ok=True)
        for part in _PARTS:
            new, current = staged / part, study.root / part
            if not new.exists():
                continue
            if current.exists():
                current.rename(aside / part)
                sync_folder(aside)
            if any(new.iterdir()):
                new.rename(current)
            else:
                new.rmdir()
            sync_folder(study.root)
        staged.rmdir()
