from pathlib import Path
from typing import TYPE_CHECKING

import click

from prereg.cli.output import emit, json_option, study_argument, terminal_progress

if TYPE_CHECKING:
    from prereg.commands.audit import AuditImported

_PATH = click.Path(path_type=Path)


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _describe(imported: "AuditImported") -> str:
    summary = imported.summary
    agreement, between = summary.agreement, summary.between_coders
    coders = "1 coder" if summary.coders == 1 else f"{summary.coders} coders"
    lines = [
        f"{coders} coded {summary.coded:,} of {summary.sampled:,} answers.",
        f"Judge against coders: agreement {_figure(agreement.estimate)} ({_figure(agreement.low)} to "
        f"{_figure(agreement.high)}), kappa {_figure(summary.kappa)}.",
    ]
    if between:
        lines.append(
            f"Between coders: agreement {_figure(between.agreement)}, kappa {_figure(between.kappa)}."
        )
    lines.append(f"Correcting for the errors found would change{':' if summary.changes else ' no verdict.'}")
    corrections: dict[str, list[str]] = {}
    for change in summary.changes:
        what = f"{change.subject or 'overall'}, {change.key}: from {change.before} to {change.after}"
        corrections.setdefault(what, []).append(change.correction)
    lines += [f"  {what} (correction: {', '.join(names)})" for what, names in corrections.items()]
    return "\n".join([*lines, *summary.notes, f"Report: {imported.pdf}"])


@click.group()
def command() -> None:
    """Have people check the judge's labels on a blind sample."""


@command.command("export")
@study_argument
@click.option("-o", "--output", required=True, type=_PATH, metavar="SHEET", help="A new .csv or .xlsx file.")
@click.option("--size", type=int, metavar="N", help="How many answers to sample.  [default: 200]")
@json_option
def export(study: Path, output: Path, size: int | None, as_json: bool) -> None:
    """Write a sheet for coders, blind to subject, state and the judge's label."""
    from prereg.commands.audit import DEFAULT_SIZE, audit

    exported = audit(study, output=output, size=DEFAULT_SIZE if size is None else size)
    text = (
        f"Wrote {exported.answers:,} answers to {exported.sheet}. Give each coder a copy, with "
        f"{exported.codebook}.\nThey fill in the label column; then run "
        f"`prereg audit import SHEET... --study {study}`."
    )
    emit(exported, as_json, text)


@command.command("import")
@click.argument("sheets", nargs=-1, required=True, type=_PATH, metavar="SHEET...")
@click.option("--study", default=".", type=_PATH, metavar="STUDY", help="The study.  [default: this folder]")
@click.option("--replace", is_flag=True, help="Drop the sheets that were imported before.")
@json_option
def import_sheets(sheets: tuple[Path, ...], study: Path, replace: bool, as_json: bool) -> None:
    """Read coded sheets, one for each coder, and render the report again."""
    from prereg.commands.audit import audit

    with terminal_progress() as progress:
        imported = audit(study, sheets=sheets, replace=replace, progress=progress)
    emit(imported, as_json, _describe(imported))
