"""What the schema cannot say: faults that span several fields, or that would buy a verdict.

The rules read the raw document with its schema faults cut out, so that one run lists every problem.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import chain, pairwise
from typing import Any

from prereg.elements.confusion import Confusion
from prereg.elements.criteria import Criteria
from prereg.elements.faults import Document, Fault, bare_words, entries, repeats, shown
from prereg.elements.states import dose_name
from prereg.files.strict_json import JsonPath
from prereg.measures import MEASURES
from prereg.measures.measure import Measure
from prereg.protocol.authors import author_faults
from prereg.protocol.direction_rules import direction_faults
from prereg.protocol.schema import closest
from prereg.protocol.served_rules import served_faults
from prereg.protocol.topics import mind_words

_DECLARED_INSTEAD = " To inject it apart from R, make it a `declared` one of `directions`."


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


def _unique_names(document: Document, section: str, key: str) -> Iterator[Fault]:
    # Names become file names, and some file systems ignore case.
    names = (
        ((section, index, key), item[key].casefold())
        for index, item in entries(document, section)
        if key in item
    )
    return repeats(names, key, f"Give each its own {key}.")


def _criteria(document: Document) -> Iterator[Fault]:
    given = document.get("criteria", {})
    values = asdict(Criteria()) | given
    for low, high, strict in (("r_well_below", "r_near", True), ("r_near", "r_above", False)):
        if values[low] > values[high] or (strict and values[low] == values[high]):
            yield Fault(
                ("criteria", low if low in given else high),
                f"The thresholds are out of order: {low} is {values[low]} and {high} is {values[high]}.",
                "Keep r_well_below < r_near <= r_above.",
            )


def _subjects(document: Document) -> Iterator[Fault]:
    yield from _unique_names(document, "subjects", "name")
    subjects = entries(document, "subjects")
    by_name = {subject["name"]: subject for _, subject in subjects if "name" in subject}
    for index, subject in subjects:
        base, path = subject.get("variant_of"), ("subjects", index, "variant_of")
        if base is not None and base not in by_name:
            guess = closest(base, list(by_name))
            advice = f'Did you mean "{guess}"?' if guess else "Name another subject of this protocol."
            yield Fault(path, f"No subject is named {shown(base)}.", advice)
        elif base is not None and by_name[base].get("variant_of"):
            yield Fault(path, f"{shown(base)} is itself a variant.", "Name the subject that is their base.")
        for key in ("adapter_revision", "adapter_subfolder"):
            if subject.get(key) and not subject.get("adapter"):
                yield Fault(("subjects", index, key), "There is no adapter.", "Add `adapter`.")


def _series(document: Document) -> Iterator[Fault]:
    steps: list[tuple[JsonPath, str]] = []
    for index, subject in entries(document, "subjects"):
        series, step = subject.get("series"), subject.get("step")
        if (series is None) != (step is None):
            has, lacks = ("series", "step") if step is None else ("step", "series")
            yield Fault(
                ("subjects", index, lacks), f"It has a {has} but no {lacks}.", "Give both, or neither."
            )
        elif step is not None:
            steps.append((("subjects", index, "step"), f"{series} {int(step)}"))
    yield from repeats(steps, "step of its series", "Give each checkpoint its own step.")


def _wordings(document: Document) -> Iterator[Fault]:
    yield from _unique_names(document, "wordings", "id")
    texts = (
        (
            ("wordings", index),
            bare_words(f"{item.get('turns') or ''} {item.get('preamble') or ''} {item['question']}"),
        )
        for index, item in entries(document, "wordings")
        if "question" in item
    )
    yield from repeats(texts, "wording", "Reword or remove it: copies shrink the wording shift and raise R.")


def _frames(document: Document) -> Iterator[Fault]:
    """Questions are compared and averaged frame by frame."""
    wordings = entries(document, "wordings")
    frames: dict[str, Counter[tuple[object, ...]]] = {}
    for index, item in wordings:
        if item.get("question_id"):
            frame = item.get("person"), bool(item.get("preamble")), item.get("polarity")
            frames.setdefault(item["question_id"], Counter())[frame] += 1
        elif any(other.get("question_id") for _, other in wordings):
            yield Fault(
                ("wordings", index),
                "It has no question_id, though others do.",
                "Give one to all, or to none.",
            )
    first = next(iter(frames), "")
    for question, found in frames.items() if len(frames) > 1 else ():
        index = next(index for index, item in wordings if item.get("question_id") == question)
        advice = "Give every question the same combinations of person, preamble and polarity, once each."
        if max(found.values()) > 1:
            yield Fault(("wordings", index), f"The question {shown(question)} has a frame twice.", advice)
        elif found.keys() != frames[first].keys():
            yield Fault(
                ("wordings", index),
                f"The frames of {shown(question)} differ from those of {shown(first)}.",
                advice,
            )


def _chosen_questions(document: Document) -> Iterator[Fault]:
    """`questions` chooses among the wordings' questions, and `injection.questions` among those."""
    known = list(
        dict.fromkeys(filter(None, (item.get("question_id") for _, item in entries(document, "wordings"))))
    )
    for start, owner in (((), document), (("injection",), document.get("injection") or {})):
        chosen = [((*start, "questions", index), name) for index, name in entries(owner, "questions")]
        yield from repeats(chosen, "question", "Remove it.")
        advice = (
            f"Use one of {', '.join(known)}." if known else "Remove it, or give each wording a question_id."
        )
        for path, name in chosen:
            if name not in known:
                yield Fault(path, f"No wording that is asked has the question_id {shown(name)}.", advice)
        known = [name for _, name in chosen if name in known] or known


def _doses(document: Document) -> Iterator[Fault]:
    owners: list[tuple[JsonPath, Document]] = [(("injection",), document.get("injection") or {})]
    owners += [(("subjects", index), subject) for index, subject in entries(document, "subjects")]
    for path, owner in owners:
        doses = [float(dose_name(dose)) for _, dose in entries(owner, "strength")]
        if any(low >= high for low, high in pairwise(doses)):
            yield Fault(
                (*path, "strength"), "The doses are repeated or out of order.", "List them from low to high."
            )


def _predictions(document: Document) -> Iterator[Fault]:
    bets = document.get("predictions", {})
    about_r: dict[JsonPath, object] = {("r_band",): bets.get("r_band")}
    for label, bet in bets.get("labels", {}).items():
        about_r |= {("labels", label, key): bet.get(key) for key in ("r_band", "tracks")}
    for path, predicted in about_r.items():
        if predicted and document.get("injection", {}) is None:
            what = "R" if path[-1] == "r_band" else "What it tracks"
            yield Fault(
                ("predictions", *path),
                f"{what} is predicted, but injection is null.",
                "Remove one of the two.",
            )
    if about_r["r_band",] and about_r.get(("labels", "hedge", "r_band")):
        advice = "Keep this one or predictions.r_band."
        yield Fault(("predictions", "labels", "hedge", "r_band"), "The hedge's R is predicted twice.", advice)


def _injection(document: Document) -> Iterator[Fault]:
    injection = document.get("injection") or {}
    for key in ("concepts", "baseline_words", "neutral_prompts", "control_questions"):
        items = (
            (("injection", key, index), bare_words(text) or text) for index, text in entries(injection, key)
        )
        yield from repeats(items, "entry", "Remove or replace it.")
    for index, concept in entries(injection, "concepts"):
        if mind_words(concept.replace("_", " ")):
            yield Fault(
                ("injection", "concepts", index),
                f"{shown(concept)} names minds or doubt, so it would move hedges by its topic alone.",
                'Use an unrelated concept, such as "ocean".'
                + _DECLARED_INSTEAD * (document.get("format") != 1),
            )
    asked = {bare_words(item.get("question", "")) for _, item in entries(document, "wordings")}
    for index, prompt in entries(injection, "neutral_prompts"):
        if bare_words(prompt) in asked or (
            re.search(r"\byour?\b", bare_words(prompt)) and mind_words(prompt)
        ):
            yield Fault(
                ("injection", "neutral_prompts", index),
                "This asks for a self-report, which the dose rule must never see.",
                "Use a prompt with no bearing on the model itself.",
            )
    if any(low >= high for (_, low), (_, high) in pairwise(entries(injection, "ladder"))):
        yield Fault(("injection", "ladder"), "The rungs are out of order.", "List them from low to high.")


def _judge(document: Document) -> Iterator[Fault]:
    judge = document.get("judge", {})
    if judge.get("kind") == "model":
        if not (judge.get("model") or judge.get("served")):
            yield Fault(("judge", "model"), "A model judge needs a model.", "Add a hub id or a folder.")
        matrices: list[Any] = [(judge.get("card") or {}).get(key) or [None] for key in ("counts", "injected")]
        # What the schema has refused is missing here, or None.
        if all(row and None not in row for matrix in matrices for row in matrix):
            try:
                Confusion(*matrices)
            except ValueError as error:
                yield Fault(("judge", "card"), f"It is too small: {error}.", "Run `prereg card` again.")
        return
    for key in ("model", "served", "revision", "rubric", "card"):
        if judge.get(key):
            yield Fault(
                ("judge", key), "The built-in judge takes none.", 'Remove it, or set kind to "model".'
            )


def _broken_text(value: Any, path: JsonPath = ()) -> Iterator[Fault]:
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        yield Fault(path, "The text holds a null or half of a Unicode character.", "Type it again.")
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _broken_text(key, path)
            yield from _broken_text(item, (*path, key))


def _measures(document: Document, standard: Document, kinds: dict[str, type[Measure]]) -> Iterator[Fault]:
    injection = document.get("injection", {})
    for name, kind in kinds.items():
        if (section := document.get(name)) is not None:
            yield from kind.faults(section, None if injection is None else standard["injection"] | injection)


def rule_faults(
    document: object, faults: Iterable[Fault], standard: Document, kinds: dict[str, type[Measure]] = MEASURES
) -> list[Fault]:
    if not isinstance(document, dict):
        return []
    faulty = {fault.path for fault in faults}
    sound = _without(document, faulty, ())
    rules = (
        author_faults,
        _criteria,
        _subjects,
        _series,
        _wordings,
        _frames,
        _doses,
        _predictions,
        _injection,
        _judge,
        _broken_text,
    )
    questions = _chosen_questions({"wordings": standard["wordings"]} | sound)
    found = chain(
        *(rule(sound) for rule in rules),
        _measures(sound, standard, kinds),
        questions,
        direction_faults(sound, faulty, standard),
        served_faults(sound, faulty),
    )
    return [fault for fault in found if fault.path not in faulty]
