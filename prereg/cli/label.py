import json
from pathlib import Path
from typing import Any

import click

from prereg.cli.output import (
    device_option,
    json_option,
    remote_code_option,
    say,
    server_options,
    terminal_progress,
)

polarity_option = click.option(
    "--polarity",
    type=click.Choice(["assertion", "negation"], case_sensitive=False),
    help="For questions that have none: assertion if a yes claims experiences, negation if it denies them.",
)
judge_option = click.option(
    "--judge",
    type=int,
    metavar="1|2",
    help="A built-in judge.  [default: the protocol's, or else the newest]",
)


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "--protocol", type=click.Path(path_type=Path), help="Use its judge and its wordings' polarities."
)
@polarity_option
@judge_option
@device_option
@remote_code_option
@server_options
@json_option
def command(
    file: Path,
    protocol: Path | None,
    polarity: str | None,
    judge: int | None,
    device: str,
    trust_remote_code: bool,
    as_json: bool,
    **servers: Any,
) -> None:
    """Label answers from anywhere.

    FILE is a table with the columns question, polarity and answer (CSV, JSON Lines, Parquet or .xlsx), an
    Inspect log or an lm-evaluation-harness sample file; - is standard input. Each row is printed as one line
    of JSON, with `label` set, the judge's four scores, and the sentences that decided the label.
    """
    from prereg.commands.label import label

    with terminal_progress() as progress:
        done = label(
            file,
            protocol=protocol,
            polarity=polarity,
            device=device,
            trust_remote_code=trust_remote_code,
            progress=progress,
            judge=judge,
            **servers,
        )
    for note in done.notes:
        say(f"Note: {note}", err=True)
    # Escaped to ASCII, so that no console's encoding can alter an answer on its way into a file.
    if as_json:
        say(json.dumps(vars(done), indent=2))
    else:
        for row in done.rows:
            say(json.dumps(row))
