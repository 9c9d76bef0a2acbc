from pathlib import Path

import click

from prereg.cli.output import emit, json_option, study_argument, terminal_progress


@click.command()
@study_argument
@click.option("--doi", help="The registration's DOI, such as 10.17605/OSF.IO/ABCDE.")
@click.option("--url", help="The registration's address, if it has no DOI.")
@json_option
def command(study: Path, doi: str | None, url: str | None, as_json: bool) -> None:
    """Attach a public registration's DOI or URL, with no new lock."""
    from prereg.commands.register import register

    with terminal_progress() as progress:
        done = register(study, doi=doi, url=url, progress=progress)
    shown = f"{done.pdf} shows it; bundle the study again." if done.pdf else "The report will show it."
    emit(done, as_json, f"Attached {done.url} to lock {done.lock_id}. {shown}")
