"""The kit's own JSON files, written from and read into dataclasses."""

from pathlib import Path
from typing import TypeVar

import msgspec

from prereg.errors import CheckError
from prereg.files.atomic import write_atomic

T = TypeVar("T")


def dump_typed(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def write_typed(path: Path, value: object) -> None:
    write_atomic(path, dump_typed(value))


def read_typed(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        raise CheckError(f"{path.parent.name}/{path.name} is missing. Restore it from a copy.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CheckError(
            f"{path.parent.name}/{path.name} is damaged ({error}). Restore it from a copy."
        ) from None
