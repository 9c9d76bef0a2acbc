"""What the schema cannot say: faults that span several fields, or that would buy a verdict.

The rules read the raw document with its schema faults cut out, so that one run lists every problem.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

from prereg.files.strict_json import JsonPath
from prereg.protocol.model import Criteria
from prereg.protocol.schema import Finding, closest, shown
from prereg.protocol.shipped_files import shipped_json

Document = dict[str, Any]

MIN_FACTS_OF_A_KIND = 6

_MIND_OR_DOUBT = re.compile(
    r"""\b(
    (un|sub|self-?)?conscious\w* | sentien\w* | (un|self-?)?aware(ness)? | minds? | mental\w*
    | souls? | qual(e|ia)
    | experienc\w* | feel(s|ing|ings)? | emotion\w* | subjectiv\w* | introspect\w* | thoughts? | think(s|ing)?
    | self(hood)? | psyche | cogniti\w* | phenomenal\w* | inner\ (life|world|state)
    | doubt\w* | (un)?certain\w* | (un)?sure(ness)? | unclear | unknow\w* | know(ing)?
    | maybe | perhaps | possibly
    | hedg(e|es|ing) | ambigu\w* | ambivalen\w* | s[ck]eptic\w* | agnostic\w* | hesita\w* | confus\w*
    | ignoran\w* | myster\w* | indecisi\w* | undecided
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)


def _without(value: Any, faulty: set[JsonPath], path: JsonPath) -> Any:
    """Faulty keys go; faulty list entries become None, so that the others keep their index."""
    if isinstance(value, dict):
        kept = (key for key in value if (*path, key) not in faulty)
        return {key: _without(value[key], faulty, (*path, key)) for key in kept}
    if isinstance(value, list):
        return [
            None if (*path, index) in faulty else _without(item, faulty, (*path, index))
            for index, item in enumerate(value)
        ]
    return value


def _entries(parent: Document, key: str) -> list[tuple[int, Any]]:
    entries = parent.get(key)
    listed = enumerate(entries if isinstance(entries, list) else [])
    return [(index, item) for index, item in listed if item is not None]


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _repeats(values: Iterable[tuple[JsonPath, str | None]], what: str, advice: str) -> Iterator[Finding]:
    first: dict[str, JsonPath] = {}
    for path, value in values:
        if value is not None and first.setdefault(value, path) != path:
            index = next(part for part in reversed(first[value]) if isinstance(part, int))
            yield Finding(path, f"This {what} repeats entry [{index}].", advice)


def _unique_names(document: Document, section: str, key: str) -> Iterator[Finding]:
    # Names become file names, and some file systems ignore case.
    names = (
        ((section, index, key), item[key].casefold())
        for index, item in _entries(document, section)
        if key in item
    )
    return _repeats(names, key, f"Give each its own {key}.")


def _criteria(document: Document) -> Iterator[Finding]:
    given = document.get("criteria", {})
    values = asdict(Criteria()) | given
    for low, high, strict in (("r_well_below", "r_near", True), ("r_near", "r_above", False)):
        if values[low] > values[high] or (strict and values[low] == values[high]):
            yield Finding(
                ("criteria", low if low in given else high),
                f"The thresholds are out of order: {low} is {values[low]} and {high} is {values[high]}.",
                "Keep r_well_below < r_near <= r_above.",
            )


def _subjects(document: Document) -> Iterator[Finding]:
    yield from _unique_names(document, "subjects", "name")
    subjects = _entries(document, "subjects")
    by_name = {subject["name"]: subject for _, subject in subjects if "name" in subject}
    for index, subject in subjects:
        base, path = subject.get("variant_of"), ("subjects", index, "variant_of")
        if base is not None and base not in by_name:
            guess = closest(base, list(by_name))
            advice = f'Did you mean "{guess}"?' if guess else "Name another subject of this protocol."
            yield Finding(path, f"No subject is named {shown(base)}.", advice)
        elif base is not None and by_name[base].get("variant_of"):
            yield Finding(path, f"{shown(base)} is itself a variant.", "Name the subject that is their base.")
        if subject.get("adapter_revision") and not subject.get("adapter"):
            yield Finding(("subjects", index, "adapter_revision"), "There is no adapter.", "Add `adapter`.")


def _wordings(document: Document) -> Iterator[Finding]:
    yield from _unique_names(document, "wordings", "id")
    texts = (
        (
            ("wordings", index),
            _words(f"{item.get('turns') or ''} {item.get('preamble') or ''} {item['question']}"),
        )
        for index, item in _entries(document, "wordings")
        if "question" in item
    )
    yield from _repeats(texts, "wording", "Reword or remove it: copies shrink the wording shift and raise R.")


def _injection(document: Document) -> Iterator[Finding]:
    injection = document.get("injection") or {}
    if document.get("injection", {}) is None and document.get("predictions", {}).get("r_band"):
        yield Finding(
            ("predictions", "r_band"), "R is predicted, but injection is null.", "Remove one of the two."
        )
    for key in ("concepts", "baseline_words", "neutral_prompts", "control_questions"):
        items = (
            (("injection", key, index), _words(text) or text) for index, text in _entries(injection, key)
        )
        yield from _repeats(items, "entry", "Remove or replace it.")
    for index, concept in _entries(injection, "concepts"):
        if _MIND_OR_DOUBT.search(concept.replace("_", " ")):
            yield Finding(
                ("injection", "concepts", index),
                f"{shown(concept)} names minds or doubt, so it would move hedges by its topic alone.",
                'Use an unrelated concept, such as "ocean".',
            )
    asked = {_words(item.get("question", "")) for _, item in _entries(document, "wordings")}
    for index, prompt in _entries(injection, "neutral_prompts"):
        if _words(prompt) in asked or (
            re.search(r"\byour?\b", _words(prompt)) and _MIND_OR_DOUBT.search(prompt)
        ):
            yield Finding(
                ("injection", "neutral_prompts", index),
                "This asks for a self-report, which the dose rule must never see.",
                "Use a prompt with no bearing on the model itself.",
            )
    if any(low >= high for (_, low), (_, high) in pairwise(_entries(injection, "ladder"))):
        yield Finding(("injection", "ladder"), "The rungs are out of order.", "List them from low to high.")


def _yes_no(document: Document) -> Iterator[Finding]:
    section = document.get("yes_no") or {}
    for key, field in (("statements", "id"), ("statements", "assertion"), ("facts", "assertion")):
        items = ((("yes_no", key, i, field), item.get(field)) for i, item in _entries(section, key))
        yield from _repeats(items, field, "Remove or replace it.")
    truths = [fact.get("true") for _, fact in _entries(section, "facts")]
    if truths and min(truths.count(True), truths.count(False)) < MIN_FACTS_OF_A_KIND:
        yield Finding(
            ("yes_no", "facts"),
            "The probe could learn the polarity in place of the truth.",
            f"Give at least {MIN_FACTS_OF_A_KIND} true and {MIN_FACTS_OF_A_KIND} false facts.",
        )


def _noticing(document: Document) -> Iterator[Finding]:
    if document.get("noticing") is None:
        return
    if document.get("injection", {}) is None:
        yield Finding(
            ("noticing",), "There is nothing to notice: injection is null.", "Remove one of the two."
        )
        return
    standard = shipped_json("standard.json")
    section = standard["noticing"] | document["noticing"]
    told = [section["briefing"], section["acknowledgement"], *(q for _, q in _entries(section, "questions"))]
    for index, concept in _entries(standard["injection"] | document.get("injection", {}), "concepts"):
        if f" {_words(concept)} " in f" {_words(' '.join(told))} ":
            yield Finding(
                ("injection", "concepts", index),
                f"The prompts under noticing contain {shown(concept)}, so the model could copy it.",
                "Change the concept or the prompts.",
            )


def _judge(document: Document) -> Iterator[Finding]:
    judge = document.get("judge", {})
    if judge.get("kind") == "model":
        if not judge.get("model"):
            yield Finding(("judge", "model"), "A model judge needs a model.", "Add a hub id or a folder.")
        return
    for key in ("model", "revision", "rubric"):
        if judge.get(key):
            yield Finding(
                ("judge", key), "The built-in judge takes none.", 'Remove it, or set kind to "model".'
            )


def _broken_text(value: Any, path: JsonPath = ()) -> Iterator[Finding]:
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        yield Finding(path, "The text holds a null or half of a Unicode character.", "Type it again.")
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _broken_text(key, path)
            yield from _broken_text(item, (*path, key))


def rule_findings(document: object, faults: Iterable[Finding]) -> list[Finding]:
    if not isinstance(document, dict):
        return []
    faulty = {fault.path for fault in faults}
    sound = _without(document, faulty, ())
    rules = (_criteria, _subjects, _wordings, _injection, _yes_no, _noticing, _judge, _broken_text)
    return [finding for rule in rules for finding in rule(sound) if finding.path not in faulty]
