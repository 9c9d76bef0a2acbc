import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prereg.cli.output import by_name, emit, json_option, terminal_progress

if TYPE_CHECKING:
    from prereg.reporting.stated import StatedPrediction
    from prereg.verification.checks import Verification

_STATUS = {"passed": "passed", "failed": "FAILED", "not_checked": "not checked"}


def _wrapped(start: str, text: str) -> str:
    if not sys.stdout.isatty():
        return start + text
    width = max(shutil.get_terminal_size().columns, len(start) + 30)
    return textwrap.fill(
        text,
        width,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _predictions(heading: str, predictions: Sequence["StatedPrediction"]) -> Iterator[str]:
    from prereg.cli.lines import plain_characters

    if predictions:
        yield f"\n{heading}"
    for each in predictions:
        yield _wrapped("  - ", plain_characters(each.statement))
        yield _wrapped("    ", plain_characters(f"Supported if: {each.criterion}"))
        if each.outcome:
            yield f"    Across models: {each.outcome.replace('_', ' ')}."


def _verdicts(found: "Verification") -> Iterator[str]:
    """Those of earlier plans come first, where they are not the present ones."""
    from prereg.cli.verdicts import describe_results

    for plan in found.earlier_plans:
        if plan.results and plan.results != found.results:
            whose = ", of the subjects that had finished" if plan.unfinished else ""
            yield f"\nVerdicts under lock {plan.lock_id}, which was changed after answers existed{whose}"
            yield describe_results(plan.results, (), plan.criteria)
    if found.results:
        late = ", of a plan that was changed after answers existed" if found.earlier_plans else ""
        yield f"\nRecomputed verdicts{late}\n{describe_results(found.results, (), found.criteria)}"


def _lines(found: "Verification") -> Iterator[str]:
    from prereg.verification.replayed import ReplayedVerification

    if found.title is not None:
        yield f"Lock {found.lock_id}: {' '.join(found.title.split())}\n"
    width = max(len(check.name) for check in found.checks)
    for check in found.checks:
        yield _wrapped(f"  {_STATUS[check.status]:<11}  {check.name:<{width}}  ", check.detail)
    if found.signers:
        yield "\nSigned by"
        for signer in dict.fromkeys(found.signers.values()):
            yield f"  {signer}  {', '.join(part for part, key in found.signers.items() if key == signer)}"
    for signer, author in found.cosigners.items():
        yield f"  {signer}  co-signed the lock as {author!r}"
    if found.ok:
        first = [each.statement for plan in found.earlier_plans[:1] for each in plan.predictions]
        if first and first != [each.statement for each in found.predictions]:
            plan = found.earlier_plans[0]
            yield from _predictions(
                f"Predictions of lock {plan.lock_id}, before any answer", plan.predictions
            )
        yield from _predictions("Predictions of this lock", found.predictions)
        yield from _verdicts(found)
        yield "\nNot proven"
        yield from (_wrapped("  - ", sentence) for sentence in found.not_proven)
    statuses: list[str] = [check.status for check in found.checks]
    totals = ", ".join(f"{statuses.count(status)} {word.lower()}" for status, word in _STATUS.items())
    failed = ", ".join(check.name for check in found.failed)
    verdict = f"No check failed: {totals}." if found.ok else f"Verification FAILED ({failed}): {totals}."
    shortfall = found.shortfall if isinstance(found, ReplayedVerification) else ""
    yield f"\n{verdict} {shortfall}".rstrip()


_PATH = click.Path(path_type=Path)
_NAMED: dict[str, Any] = {"metavar": "NAME=PATH", "multiple": True, "callback": by_name}


@click.command()
@click.argument("path", default=".", type=_PATH)
@click.option("--lock", metavar="ID", help="The lock ID that was registered.")
@click.option("--signer", metavar="FPR", help="The fingerprint that must have signed every part.")
@click.option(
    "--later-signer",
    "later_signers",
    metavar="FPR",
    multiple=True,
    help="Another fingerprint that may have signed any part but the lock.",
)
@click.option(
    "--cosigner",
    "cosigners",
    metavar="FPR",
    multiple=True,
    help="A fingerprint that must have co-signed the lock.",
)
@click.option("--tsa-root", type=_PATH, help="The root certificate of a timestamp authority that you trust.")
@click.option(
    "--replay",
    metavar="N",
    type=click.IntRange(min=0),
    default=0,
    help="Check N random answers against the pinned model, and N labels against the pinned judge.",
)
@click.option("--model", "models", help="Replay: a folder with a subject's weights.", **_NAMED)
@click.option("--adapter", "adapters", help="Replay: a folder with a subject's adapter.", **_NAMED)
@click.option("--judge", type=_PATH, help="Replay: a folder with the judge's weights.")
@click.option("--device", default="auto", show_default=True, help="Replay: auto, cpu, cuda or mps.")
@click.option(
    "--dtype",
    type=click.Choice(["float32", "bfloat16"]),
    default="float32",
    show_default=True,
    help="Replay: bfloat16 takes half the memory, and rounds more.",
)
@click.option("--trust-remote-code", is_flag=True, help="Replay: run code from a model's own repository.")
@click.option("--strict", is_flag=True, help="Replay: fail if a subject or the judge cannot be replayed.")
@json_option
def command(path: Path, as_json: bool, **options: Any) -> None:
    """Check a study, a bundle or a PDF, and recompute its verdicts."""
    from prereg.commands.verify import verify

    with terminal_progress() as progress:
        found = verify(path, progress=progress, **options)
    emit(found, as_json, "\n".join(_lines(found)))
    if not found.ok:
        sys.exit(1)
