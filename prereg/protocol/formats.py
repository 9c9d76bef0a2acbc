"""What each format means. A released row never changes; a new behaviour is a new row."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from prereg.elements.criteria import Criteria, Criteria2, Predictions, Predictions2
from prereg.elements.faults import Document
from prereg.files.shipped import shipped_json
from prereg.measures import MEASURES
from prereg.measures.measure import Measure
from prereg.measures.noticing_scored import ScoredNoticing


def _without_references(part: Any, whole: Document) -> Any:
    """So that code which walks a schema need not follow any."""
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return reduce(getitem, part["$ref"].split("/")[1:], whole)
    return {key: _without_references(item, whole) for key, item in part.items()}


@dataclass(frozen=True)
class Format:
    """`schema` and `standard` are shipped files. `measures` may be added to its protocols.

    The three numbers are keys of `subjects.samplers.SAMPLERS`, `analysis.versions.ANALYSES` and
    `judge.card.CARDS`. `checks_lock_files` says that every lock of the format has the tables that `verify`
    reads in its preregistration and, if amended after answers existed, the earlier counts. Each of
    `revised_measures` takes the place of the measure of its name. `reads_as_locked` says that a protocol's
    keys are sorted and its numbers spelled as in its lock, before anything uses it.
    """

    schema: str
    standard: str
    sampler: int
    analysis: int
    judge: int
    criteria: type[Criteria]
    predictions: type[Predictions]
    measures: Collection[str]
    checks_lock_files: bool
    revised_measures: tuple[type[Measure], ...] = ()
    reads_as_locked: bool = False

    @property
    def measure_kinds(self) -> dict[str, type[Measure]]:
        return MEASURES | {kind.NAME: kind for kind in self.revised_measures}

    def full_schema(self) -> Document:
        """With a section for each measure. `$defs` holds, by measure, any keys that differ from format 1."""
        shipped = shipped_json(self.schema)
        schema: Document = _without_references(shipped, shipped)
        for name in self.measures:
            section, own = MEASURES[name].schema(), schema.get("$defs", {}).get(name, {})
            schema["properties"][name] = section | {"properties": section["properties"] | own}
        return schema


# Every plan has a key for each of these. A later measure has one only where it is taken.
FIRST_MEASURES = ("yes_no", "noticing", "dialogue")

FORMATS = {
    1: Format(
        "1/schema.json",
        "1/standard.json",
        sampler=1,
        analysis=1,
        judge=1,
        criteria=Criteria,
        predictions=Predictions,
        measures=FIRST_MEASURES,
        checks_lock_files=False,
    ),
    2: Format(
        "2/schema.json",
        "2/standard.json",
        sampler=2,
        analysis=2,
        judge=2,
        criteria=Criteria2,
        predictions=Predictions2,
        measures=MEASURES,
        checks_lock_files=True,
        revised_measures=(ScoredNoticing,),
        reads_as_locked=True,
    ),
}
NEWEST_FORMAT = max(FORMATS)
