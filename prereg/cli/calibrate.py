import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from prereg.cli.output import device_option, emit, json_option, terminal_progress

if TYPE_CHECKING:
    from prereg.commands.calibrate import Calibrated


def _lines(done: "Calibrated") -> Iterator[str]:
    rows = [("Model", "Check", "Known", "Found", "")]
    rows += [(f.subject, f.key, f.known, f.found, "agrees" if f.agrees else "DIFFERS") for f in done.findings]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
    differing = [finding for finding in done.findings if not finding.agrees]
    if differing:
        yield f"\nCalibration FAILED in {len(differing)} of {len(done.findings)} checks."
        yield from (f"  {finding.subject}, {finding.key}: {finding.reason}" for finding in differing)
    else:
        yield f"\nCalibration passed all {len(done.findings)} checks."
    yield f"Lock ID: {done.lock_id}\nReport:  {done.pdf}"


@click.command()
@click.argument("folder", metavar="[DIR]", default="prereg-calibration", type=click.Path(path_type=Path))
@click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(0, 2**53 - 1),
    default=1,
    show_default=True,
    help="Seeds the training and the answers.",
)
@device_option
@json_option
def command(folder: Path, seed: int, device: str, as_json: bool) -> None:
    """Train models with known answers, and check that the tests find them.

    Exits with 1 if any verdict differs from its known answer. Repeat the command to resume.
    """
    from prereg.commands.calibrate import calibrate

    with terminal_progress() as progress:
        done = calibrate(folder, seed=seed, device=device, progress=progress)
    emit(done, as_json, "\n".join(_lines(done)))
    if not done.passed:
        sys.exit(1)
