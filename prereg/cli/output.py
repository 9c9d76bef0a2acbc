"""Everything that reaches the terminal: results on stdout, progress and warnings on stderr."""

import io
import math
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import click

from prereg.cli.escaping import ascii_json, plain, quoted_lines, terminal_line, without_breaks_of
from prereg.study.progress import Progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on stdout.")
study_argument = click.argument("study", default=".", type=click.Path(path_type=Path))
protocol_argument = click.argument("protocol", default="protocol.json", type=click.Path(path_type=Path))
device_option = click.option(
    "--device",
    default="auto",
    show_default=True,
    metavar="auto|cpu|cuda|cuda:N|mps",
    help="Where models run. `cuda` is every visible GPU.",
)
threads_option = click.option("--threads", type=int, help="CPU threads for each process.")
remote_code_option = click.option(
    "--trust-remote-code", is_flag=True, help="Let a model run the Python code in its own repository."
)


def by_name(_: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    values = dict(pair.partition("=")[::2] for pair in pairs)
    if len(values) < len(pairs) or not all(name and value for name, value in values.items()):
        raise click.BadParameter(f"give {option.metavar}, once for each subject's name.")
    return values


def server_options(command: Callable[..., None]) -> Callable[..., None]:
    """They reach the command as `endpoints`, `key_from` and `concurrency`."""
    named: dict[str, Any] = {"multiple": True, "callback": by_name}
    options = (
        click.option(
            "--endpoint",
            "endpoints",
            metavar="NAME=URL",
            help="The server of a served subject, or of the `judge`.",
            **named,
        ),
        click.option(
            "--key-from",
            metavar="NAME=VARIABLE",
            help="The environment variable that holds its key.",
            **named,
        ),
        click.option("--concurrency", default=8, show_default=True, help="Requests to a server at one time."),
    )
    for option in reversed(options):
        command = option(command)
    return command


# A log file wants a line now and then, not a redraw each second.
LOG_SECONDS = 20
_COUNTER = "{desc}: {percentage:3.0f}%|{bar}| {n}/{total} [{elapsed} gone, {remaining} left]"
_CLOCK = "{desc} [{elapsed} gone]"


def escape_unprintable() -> None:
    """A console in cp1252 or ASCII gets an escape for each character that it lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def say(text: str, *, err: bool = False) -> None:
    """A note or a warning, which goes to stderr, is one line."""
    click.echo(terminal_line(text) if err else plain(text), err=err)


def warn(warnings: Iterable[object]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", err=True)


def _encodable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _encode_path(value: object) -> str:
    if isinstance(value, Path):
        return _encodable(str(value))
    raise NotImplementedError(type(value))


def emit(result: object, as_json: bool, text: str) -> None:
    """Print a command's result: the dataclass as JSON, or `text`, in which no value can break a line."""
    if as_json:
        import msgspec

        document = msgspec.json.format(msgspec.json.encode(result, enc_hook=_encode_path), indent=2)
        say(ascii_json(document.decode()))
    else:
        context = click.get_current_context(silent=True)
        say(without_breaks_of([result, context and context.params], text))


class _Bar:
    """One stage at a time. Its clock is redrawn while a long step gives nothing to count."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._is_terminal = sys.stderr.isatty()
        self._turn, self._stopped = threading.RLock(), threading.Event()
        threading.Thread(target=self._tick, daemon=True).start()

    def _tick(self) -> None:
        while not self._stopped.wait(1 if self._is_terminal else LOG_SECONDS):
            with self._turn:
                if self._bar is not None:
                    self._bar.refresh()

    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        from tqdm import tqdm

        with self._turn:
            self._end_stage()
            # A clock needs a line that can be redrawn, and a whole sentence needs no clock.
            is_one_line = self._is_terminal and len(name) < shutil.get_terminal_size().columns - 16
            if total is None and (name.endswith(".") or not is_one_line):
                say(name, err=True)
                return
            self._bar = tqdm(
                desc=terminal_line(name),
                total=total,
                initial=done,
                # Answers end in bursts, so only the mean rate predicts the rest.
                smoothing=0,
                bar_format=_CLOCK if total is None else _COUNTER,
                mininterval=0.1 if self._is_terminal else math.inf,
            )

    def advance(self, count: int) -> None:
        if self._bar is not None:
            self._bar.update(count)

    def note(self, message: str) -> None:
        from tqdm import tqdm

        tqdm.write(terminal_line(f"Note: {message}"), file=sys.stderr)

    def _end_stage(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def close(self) -> None:
        self._stopped.set()
        with self._turn:
            self._end_stage()


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    bar = _Bar()
    try:
        yield bar
    finally:
        bar.close()


def emit_error(message: str, **details: object) -> None:
    emit({"error": _encodable(message), **details}, True, "")


def fail(message: str, exit_code: int, as_json: bool = False, **details: object) -> NoReturn:
    click.echo(quoted_lines(f"Error: {message}"), err=True)
    if as_json:
        emit_error(message, **details)
    sys.exit(exit_code)
