from pathlib import Path

import click

from prereg.cli.output import emit, json_option, terminal_progress, warn

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("bundle", type=_PATH)
@click.option("--to", default="replication", show_default=True, type=_PATH, help="The registry's folder.")
@click.option("--new-lock", is_flag=True, help="Accept a lock that the registry does not hold yet.")
@json_option
def command(bundle: Path, to: Path, new_lock: bool, as_json: bool) -> None:
    """Verify a bundle, and file it in a registry."""
    from prereg.commands.submit import submit

    with terminal_progress() as progress:
        done = submit(bundle, to, new_lock=new_lock, progress=progress)
    warn(done.warnings)
    first = ", the first of that lock here" if done.new_lock else ""
    text = (
        f"Filed {done.path} under lock {done.listing.root}{first}.\n"
        f"To submit it by pull request, commit that file and {done.index}."
    )
    emit(done, as_json, text)
