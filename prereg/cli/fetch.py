from pathlib import Path

import click

from prereg.cli.output import emit, json_option, study_argument, terminal_progress


@click.command()
@study_argument
@json_option
def command(study: Path, as_json: bool) -> None:
    """Download all that an offline run needs."""
    from prereg.commands.fetch import fetch

    with terminal_progress() as progress:
        fetched = fetch(study, progress=progress)
    emit(fetched, as_json, f"Ready to run offline: {', '.join(fetched.subjects)} and the judge.")
