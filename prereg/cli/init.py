from pathlib import Path

import click

from prereg.cli.output import emit, json_option
from prereg.files.shipped import TEMPLATES


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
@click.option("--template", default="small", show_default=True, type=click.Choice(TEMPLATES))
@json_option
def command(folder: Path, template: str, as_json: bool) -> None:
    """Write DIR/protocol.json, ready to edit.

    smoke tries both tests in a few minutes, and settles nothing; demo settles verdicts on one small model;
    small has three families and takes a GPU or a day; large has six and needs a GPU.
    """
    from prereg.commands.init import init

    made = init(folder, template)
    emit(made, as_json, f"Wrote {made.protocol}. Edit it, then run `prereg check {made.protocol}`.")
