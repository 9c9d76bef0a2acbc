"""Check a study, a bundle or a PDF without trusting whoever made it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from prereg.errors import InputError
from prereg.study.progress import SILENT, Progress
from prereg.verification.checklists import open_verified
from prereg.verification.checks import Verification
from prereg.verification.evidence import Expected


def _folder(path: Path | str) -> Path:
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give the one that holds the pinned files.")
    return folder


def verify(
    path: Path | str = ".",
    *,
    lock: str | None = None,
    signer: str | None = None,
    cosigners: Sequence[str] = (),
    tsa_root: Path | str | None = None,
    replay: int = 0,
    models: Mapping[str, Path | str] | None = None,
    adapters: Mapping[str, Path | str] | None = None,
    judge: Path | str | None = None,
    device: str = "auto",
    dtype: Literal["float32", "bfloat16"] = "float32",
    trust_remote_code: bool = False,
    strict: bool = False,
    progress: Progress = SILENT,
    later_signers: Sequence[str] = (),
) -> Verification:
    """Make every check that applies. A failed check raises nothing: read `ok`.

    `cosigners` are fingerprints that must each have co-signed the lock. `later_signers` may have signed the
    run, the report or the bundle in place of `signer`, but not the lock.
    `replay` is how many answers go back through the model, and how many labels through the judge. The
    arguments after it say where and how: `models` and `adapters` map subjects' names to local folders.
    With `replay` the result also has `not_replayed`, the subjects that were left out. `strict` fails a
    replay that left anything out.
    """
    if replay < 0:
        raise InputError("--replay needs a number of answers, such as 60.")
    if not replay and (models or adapters or judge or strict):
        raise InputError("--model, --adapter, --judge and --strict only serve a replay. Add --replay N.")
    root = None if tsa_root is None else Path(tsa_root)
    expected = Expected(lock, signer, root, tuple(cosigners), tuple(later_signers))
    if not replay:
        with open_verified(Path(path), expected) as checked:
            return checked.verification

    from prereg.commands.replay import ReplayOptions, with_replay
    from prereg.subjects.weights.devices import resolve_device

    resolve_device(device)
    options = ReplayOptions(
        answers=replay,
        models={name: _folder(folder) for name, folder in (models or {}).items()},
        adapters={name: _folder(folder) for name, folder in (adapters or {}).items()},
        judge=None if judge is None else _folder(judge),
        device=device,
        dtype=dtype,
        trust_remote_code=trust_remote_code,
        strict=strict,
    )
    with open_verified(Path(path), expected) as checked:
        return with_replay(checked, options, progress)
