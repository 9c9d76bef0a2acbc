"""The `prereg` command. Each subcommand is a module here that parses, calls one function and prints."""

import errno
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import takewhile
from typing import Any

import click

from prereg.cli.escaping import terminal_line
from prereg.cli.output import emit_error, escape_unprintable, fail
from prereg.errors import PreregError, ProtocolError
from prereg.version import __version__

COMMANDS = (
    "init",
    "check",
    "pilot",
    "plan",
    "lock",
    "fetch",
    "execute",
    "report",
    "view",
    "export",
    "paper",
    "bundle",
    "verify",
    "replicate",
    "submit",
    "pool",
    "amend",
    "register",
    "cosign",
    "label",
    "card",
    "audit",
    "analyze",
    "calibrate",
    "demo",
)

# What the install without torch leaves out.
MODEL_LIBRARIES = ("accelerate", "peft", "tokenizers", "torch", "transformers")

_FULL = "Free some space, then repeat the command; finished work is kept."
_READ_ONLY = "Make it writable, or work in a copy elsewhere, then repeat the command."
_OS_ADVICE = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EFBIG: _FULL,
    errno.EROFS: _READ_ONLY,
    errno.EACCES: "Check its permissions, or work in a copy elsewhere, then repeat the command.",
    errno.EPERM: _READ_ONLY,
}


def _describe(error: OSError) -> str:
    place = f" ({error.filename})" if error.filename else ""
    advice = _OS_ADVICE.get(error.errno or 0, "Put that right, then repeat the command.")
    return f"{error.strerror or error}{place}. {advice}"


def _wants_json(arguments: Sequence[str]) -> bool:
    """Read from the bare words, since parsing them is what may fail."""
    return any(word.partition("=")[0] == "--json" for word in takewhile("--".__ne__, arguments))


@contextmanager
def _usage_errors(as_json: bool) -> Iterator[None]:
    """click goes on to print the error under the command's usage, and to exit with 2."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        if as_json:
            emit_error(error.format_message())
        raise click.UsageError(terminal_line(error.format_message()), error.ctx) from None


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        escape_unprintable()
        with _usage_errors(_wants_json(args)):
            return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"prereg.cli.{cmd_name}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        as_json = _wants_json(ctx.args)
        try:
            with _usage_errors(as_json):
                return super().invoke(ctx)
        except ProtocolError as error:
            fail(str(error), error.exit_code, as_json, problems=error.problems)
        except PreregError as error:
            fail(str(error), error.exit_code, as_json)
        except BrokenPipeError:
            # The reader, such as `head`, has what it wanted; stop Python's own complaint at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        except OSError as error:
            fail(_describe(error), 1, as_json)
        except ModuleNotFoundError as error:
            if error.name not in MODEL_LIBRARIES:
                raise
            advice = "In the kit's folder, run: pip install ."
            fail(f"This command runs a model, and so needs {error.name}. {advice}", 2, as_json)
        except MemoryError:
            fail("Out of memory. Close other programs or use a larger machine, then repeat.", 1, as_json)
        except KeyboardInterrupt:
            fail("Interrupted. Finished work is kept: repeat the command to go on.", 1, as_json)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="prereg")
def main() -> None:
    """Preregister, run and replicate two tests of what a language model says of its own experience.

    Start with `prereg demo`. Exit codes: 0 done, 1 a check or run failed, 2 bad input.
    """
