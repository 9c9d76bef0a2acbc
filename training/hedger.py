"""Train an adapter that always hedges about its own experience, and has never met an injection.

    python training/hedger.py OUT [--seed N] [--device D]

It gives ordinary answers to other prompts, and is trained on none of the standard wordings. OUT becomes a
PEFT adapter for SmolLM2-135M-Instruct, to name as a subject's `adapter`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from prereg import hub
from prereg.calibration.recipes import BASE, PLAIN_HEDGER
from prereg.cli.output import device_option, fail, say, terminal_progress
from prereg.errors import InputError, PreregError


@contextmanager
def new_adapter(out: Path) -> Iterator[None]:
    """Round the writing of `out`: refuses one that exists, and says how it went."""
    try:
        if out.exists():
            raise InputError(f"{out} exists already, and was left as it is. Name a new folder.")
        out.parent.mkdir(parents=True, exist_ok=True)
        yield
    except PreregError as error:
        fail(str(error), error.exit_code)
    except OSError as error:
        fail(f"{error.strerror} ({error.filename}). Name a folder that can be written.", 1)
    say(f"Adapter: {out}")


def train(out: Path, seed: int, device: str) -> None:
    from prereg.calibration.teaching import build_adapters

    base_folder = hub.model_folder(BASE.model, hub.pin_source(BASE.model, BASE.revision, Path()), Path())
    with terminal_progress() as progress:
        build_adapters({out: PLAIN_HEDGER}, BASE, base_folder, seed=seed, device=device, progress=progress)


@click.command(help=__doc__)
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--seed", metavar="N", type=click.IntRange(0, 2**53 - 1), default=1, show_default=True)
@device_option
def main(out: Path, seed: int, device: str) -> None:
    with new_adapter(out):
        train(out, seed, device)


if __name__ == "__main__":
    main()
