from pathlib import Path

import click

from prereg.cli.output import emit, json_option, protocol_argument, warn


@click.command()
@protocol_argument
@json_option
def command(protocol: Path, as_json: bool) -> None:
    """List every problem in a protocol. No model is loaded."""
    from prereg.commands.check import check

    found = check(protocol)
    warn(found.warnings)
    subjects = "1 subject" if found.subjects == 1 else f"{found.subjects} subjects"
    wordings = f"{found.wordings} wordings ({'the' if found.standard_wordings else 'not the'} standard set)"
    emit(found, as_json, f"The protocol is valid: {subjects}, {wordings}, {found.answers:,} answers.")
