from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prereg.cli.output import emit, json_option, study_argument, terminal_progress, warn

if TYPE_CHECKING:
    from prereg.commands.audit import AuditExported, AuditImported

_PATH = click.Path(path_type=Path)


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _outlook(exported: "AuditExported") -> Iterator[str]:
    from prereg.cli.lines import plain_characters
    from prereg.elements.phrases import counted

    size, by_size = exported.answers, exported.at_full_agreement
    if not by_size:
        return
    if not by_size[size]:
        yield "\nAn audit of this size keeps every verdict, if the coders always agree with the judge."
        return
    yield (
        f"\nBefore anyone codes: an audit of {size:,} answers would withdraw "
        f"{counted(len(by_size[size]), 'verdict')}, even if the coders agree with the judge on every answer."
    )
    yield from (f"  {plain_characters(each)}" for each in by_size[size])
    best = min(by_size, key=lambda each: len(by_size[each]))
    if best == size:
        yield f"No sample that was tried, up to {max(by_size):,} answers, keeps more of them."
        return
    kept = f"all but {len(by_size[best]):,}, the best of those tried" if by_size[best] else "them all"
    yield (
        f"At full agreement, a sample of {best:,} keeps {kept}; disagreement takes a larger one. "
        f"Export again, to a new file, with --size {best} or more."
    )


def _changes(imported: "AuditImported") -> Iterator[str]:
    from prereg.cli.lines import plain_characters

    changes = imported.summary.changes
    if imported.withdrawn is not None:
        yield f"The audit withdrew{':' if changes else ' no verdict.'}"
        yield from (f"  {plain_characters(each)}" for each in imported.withdrawn)
        return
    yield f"Correcting for the errors found would change{':' if changes else ' no verdict.'}"
    corrections: dict[str, list[str]] = {}
    for change in changes:
        what = f"{change.subject or 'overall'}, {change.key}: from {change.before} to {change.after}"
        corrections.setdefault(what, []).append(change.correction)
    yield from (f"  {what} (correction: {', '.join(names)})" for what, names in corrections.items())


def _describe(imported: "AuditImported") -> str:
    from prereg.reporting.words.audits import who

    summary = imported.summary
    agreement, between = summary.agreement, summary.between_coders
    coders = "1 coder" if summary.coders == 1 else f"{summary.coders} coders"
    lines = [
        f"{who(imported.coded_by) or coders} coded {summary.coded:,} of {summary.sampled:,} answers.",
        f"Judge against coders: agreement {_figure(agreement.estimate)} ({_figure(agreement.low)} to "
        f"{_figure(agreement.high)}), kappa {_figure(summary.kappa)}.",
    ]
    if between:
        lines.append(
            f"Between coders: agreement {_figure(between.agreement)}, kappa {_figure(between.kappa)}."
        )
    return "\n".join([*lines, *_changes(imported), *summary.notes, f"Report: {imported.pdf}"])


@click.group()
def command() -> None:
    """Check the judge's labels on a blind sample."""


@command.command("export")
@study_argument
@click.option("-o", "--output", required=True, type=_PATH, metavar="SHEET", help="A new .csv or .xlsx file.")
@click.option("--size", type=int, metavar="N", help="How many answers to sample.  [default: 200]")
@json_option
def export(study: Path, output: Path, size: int | None, as_json: bool) -> None:
    """Write a sheet for coders, blind to subject, state and the judge's label.

    It also says which verdicts an audit of this size would withdraw even if the coders agreed with the
    judge on every answer, and what size would keep them.
    """
    from prereg.commands.audit import DEFAULT_SIZE, audit

    exported = audit(study, output=output, size=DEFAULT_SIZE if size is None else size)
    text = (
        f"Wrote {exported.answers:,} answers to {exported.sheet}. Give each coder a copy, with "
        f"{exported.codebook}.\nThey fill in the label column; then run "
        f"`prereg audit import SHEET... --study {study} --coded-by person|model`."
    )
    emit(exported, as_json, "\n".join([text, *_outlook(exported)]))


@command.command("import")
@click.argument("sheets", nargs=-1, required=True, type=_PATH, metavar="SHEET...")
@click.option("--study", default=".", type=_PATH, metavar="STUDY", help="The study.  [default: this folder]")
@click.option("--replace", is_flag=True, help="Drop the sheets that were imported before.")
@click.option("--coded-by", type=click.Choice(["person", "model"]), help="Who coded these sheets.")
@click.option("--model-name", metavar="TEXT", help="Which model did. The report names it.")
@json_option
def import_sheets(sheets: tuple[Path, ...], study: Path, as_json: bool, **options: Any) -> None:
    """Read coded sheets, one for each coder, and render the report again."""
    from prereg.commands.audit import audit

    with terminal_progress() as progress:
        imported = audit(study, sheets=sheets, progress=progress, **options)
    warn(imported.warnings)
    emit(imported, as_json, _describe(imported))
