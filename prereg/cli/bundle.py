from pathlib import Path

import click

from prereg.cli.output import emit, json_option, study_argument


@click.command()
@study_argument
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="The zip file to write [STUDY/bundle.zip]."
)
@json_option
def command(study: Path, output: Path | None, as_json: bool) -> None:
    """Pack a finished study into one signed zip file."""
    from prereg.commands.bundle import bundle

    made = bundle(study, output)
    text = (
        f"Wrote {made.path} ({len(made.files)} files, {made.size / 1e6:,.1f} MB).\n"
        f"Lock    {made.lock_id}\n"
        f"Signer  {made.signer}\n"
        f"Anyone can check it with: prereg verify {made.path.name} --lock {made.lock_id}"
    )
    emit(made, as_json, text)
