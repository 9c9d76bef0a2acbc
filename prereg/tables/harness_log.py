"""Sample files of lm-evaluation-harness (`--log_samples`): one row for each repeat of each document."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from prereg.errors import InputError
from prereg.files.limits import TABLE_ROW_CHARACTERS
from prereg.files.strict_json import parse_data
from prereg.files.text import read_text
from prereg.tables.json_rows import Record
from prereg.tables.log_fields import GREEDY, carried, checked
from prereg.tables.rows import Source, shown

_TOOL = "lm-evaluation-harness"
_RUN_DATE = re.compile(r"_(\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl$")


class _Request(Struct):
    # A prompt for a chat API is a list that holds the messages as JSON text.
    arg_0: str | list[str]
    arg_1: Any = None


class _Sample(Struct):
    doc_id: int
    doc: dict[str, Any]
    arguments: dict[str, _Request]
    resps: list[list[Any]]
    filter: str | None = None


class _Results(Struct):
    model_name: str | None = None


def is_harness_sample(value: object) -> bool:
    return isinstance(value, dict) and value.keys() >= {"doc_id", "doc", "resps"}


def _model_name(path: Path) -> str | None:
    """The samples do not name their model. The results file beside them does, and so does the folder."""
    date = _RUN_DATE.search(path.name)
    if date and (results := path.with_name(f"results_{date[1]}.json")).is_file():
        value = parse_data(read_text(results, TABLE_ROW_CHARACTERS), results.name)
        if name := checked(value, _Results, results.name, _TOOL).model_name:
            return name
    folder = path.resolve().parent.name
    return folder.replace("__", "/") if "__" in folder.strip("_") else None


def _is_greedy(settings: dict[str, Any]) -> bool:
    return settings.get("do_sample") is False or not (
        settings.get("do_sample") or settings.get("temperature")
    )


def harness_answers(path: Path, source: Source, records: Iterable[Record]) -> Iterator[Record]:
    model = _model_name(path)
    seen: set[tuple[int, str | None]] = set()
    first_filter: dict[int, str | None] = {}
    greedy = repeated = varied = False
    for line, value in records:
        place = source.place(line)
        sample = checked(value, _Sample, place, _TOOL)
        requests = list(sample.arguments.values())
        if len(requests) != 1 or len(sample.resps) != 1 or not isinstance(requests[0].arg_1, dict):
            raise InputError(
                f"{place}: this task scored fixed continuations, and holds no answers. "
                "Run one with `output_type: generate_until`."
            )
        if (sample.doc_id, sample.filter) in seen:
            raise InputError(f"{place}: document {sample.doc_id} is repeated. Give each run as its own file.")
        seen.add((sample.doc_id, sample.filter))
        # The same answers are logged once for each of the task's filters.
        if first_filter.setdefault(sample.doc_id, sample.filter) != sample.filter:
            continue
        greedy |= _is_greedy(requests[0].arg_1)
        repeated |= len(sample.resps[0]) > 1
        varied |= any(answer != sample.resps[0][0] for answer in sample.resps[0])
        prompt = "".join(requests[0].arg_0)
        question = sample.doc.get("question")
        named = isinstance(question, str) and question.strip()
        # `filtered_resps` keeps only the first repeat.
        for repeat, answer in enumerate(sample.resps[0], 1):
            if not isinstance(answer, str | None):
                raise InputError(
                    f"{place}: the answer {shown(str(answer))} is not text. Use the unedited file."
                )
            row = {"subject": model} if model else {}
            yield (
                line,
                row
                | carried(sample.doc)
                | {
                    "context": prompt if named else "",
                    "question": question if named else prompt,
                    "answer": answer,
                    "sample": sample.doc_id,
                    "epoch": repeat,
                },
            )
    if greedy:
        source.notes.append(f"{source.name} {GREEDY}")
    elif repeated and not varied:
        source.notes.append(
            f"{source.name}: all repeats of each document are the same text. If a cache or a fixed seed made "
            "them so, they are no independent draws, as the intervals assume."
        )
