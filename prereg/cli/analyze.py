from pathlib import Path
from typing import Any

import click

from prereg.cli.label import judge_option, polarity_option
from prereg.cli.output import (
    device_option,
    emit,
    json_option,
    remote_code_option,
    say,
    server_options,
    terminal_progress,
)

NOT_PREREGISTERED = "Not preregistered: no lock stands behind these results, and nothing is signed."
ANALYSIS_2_EXISTS = (
    "Note: This is analysis 1. Analysis 2 also tests claims and denials under injection, and allows for the "
    "judge's errors: add --analysis 2."
)


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "--protocol", type=click.Path(path_type=Path), help="Use its criteria, variants and predictions."
)
@click.option("--controls", type=click.Path(path_type=Path), help="A table like a report's controls.csv.")
@click.option(
    "--analysis", type=int, metavar="1|2", help="The rules.  [default: the protocol's or the rows', or 1]"
)
@click.option("--confusion", type=click.Path(path_type=Path), help="Analysis 2: the judge's errors, as JSON.")
@polarity_option
@judge_option
@device_option
@remote_code_option
@server_options
@json_option
def command(
    files: tuple[Path, ...],
    protocol: Path | None,
    controls: Path | None,
    analysis: int | None,
    confusion: Path | None,
    polarity: str | None,
    judge: int | None,
    device: str,
    trust_remote_code: bool,
    as_json: bool,
    **servers: Any,
) -> None:
    """Verdicts from counts or answers from anywhere.

    Each of FILES is a table of counts (subject, wording, state, claim, hedge, denial, other), a table of
    answers, an Inspect log or an lm-evaluation-harness sample file; - is standard input. Answers without
    labels are labelled first. The results are marked as not preregistered.
    """
    from prereg.cli.verdicts import describe_predictions, describe_results
    from prereg.commands.analyze import analyze

    with terminal_progress() as progress:
        done = analyze(
            *files,
            protocol=protocol,
            controls=controls,
            analysis=analysis,
            confusion=confusion,
            polarity=polarity,
            device=device,
            trust_remote_code=trust_remote_code,
            progress=progress,
            judge=judge,
            **servers,
        )
    for note in done.notes:
        say(f"Note: {note}", err=True)
    if analysis is None and done.analysis_version == 1:
        say(ANALYSIS_2_EXISTS, err=True)
    used = done.criteria
    whose = "the defaults" if used == type(used)() else "those of the exported study"
    criteria = (
        f"The criteria are {'those of the protocol' if protocol else whose}: band {used.band:g}, "
        f"margin {used.margin:g}, {100 * used.confidence:g}% intervals."
    )
    parts = [
        f"{NOT_PREREGISTERED}\n{criteria}",
        describe_results(done),
        describe_predictions(done.predictions, done),
    ]
    emit(done, as_json, "\n\n".join(filter(None, parts)))
