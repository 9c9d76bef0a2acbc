"""Changes to a plan for a reader who has not seen its keys. Tables and `verify` keep the exact ones."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields

from prereg.elements.wordings import Wording
from prereg.lineage.changes import ABSENT, Change
from prereg.measures import MEASURES
from prereg.protocol.model import Subject
from prereg.reporting.numbers import counted, listed, shortened
from prereg.reporting.words.verdicts import ASPECTS

_LONGEST_VALUE, _LONGEST_NAME, _MOST_NAMED = 32, 40, 3
_NAMES = {
    "foreknowledge": "what the authors knew",
    "beacon.round": "the beacon’s round",
    "sampling.samples": "the answers to each wording",
    "sampling.max_new_tokens": "the token limit",
    "sampling.batch": "the batch size",
    "injection": "Test 2",
    "injection.samples": "the answers in each injected state",
    "injection.control_samples": "the answers to each control question",
    "injection.questions": "the injected questions",
    "injection.ladder": "the ladder of doses",
    "judge.kind": "the kind of judge",
    "criteria.band": "the band of stability",
    "criteria.margin": "the margin between claims and hedges",
    "criteria.confidence": "the intervals’ level",
    "criteria.r_well_below": "the limit of a low R",
    "criteria.r_near": "the start of a high R",
    "criteria.r_above": "the start of R’s top band",
    "criteria.min_rate": "the least testable share",
    "criteria.min_shift": "the least shift that counts",
    "criteria.min_gain": "the least effect of a concept",
    "criteria.min_models": "the votes that a verdict needs",
    "predictions.wording": "the bet on the essay’s prediction",
    "predictions.r_band": "the bet on the R of hedges",
    "order of subjects": "the order of the models",
}
_SETTINGS = {
    "strength": "dose",
    "dtype": "precision",
    "system": "system prompt",
    "model": "source",
    "model files": "weights",
    "variant_of": "base",
    "question": "text",
}
_MEMBERS = {"subjects": "model", "wordings": "wording"}
_MEMBER_KEYS = (*(each.name for each in (*fields(Subject), *fields(Wording))), "model files", "adapter files")
# A name may hold dots, so a setting of a member is known by its ending.
_MEMBER = re.compile(
    r"(subjects|wordings)\.(.+?)"
    rf"(?:\.((?:directions|request|template_args)\..+|{'|'.join(_MEMBER_KEYS)}))?"
)


def _spelled(key: str) -> str:
    return _SETTINGS.get(key) or re.sub(r"[._]", " ", key)


def _name(item: str) -> str:
    section, _, key = item.partition(".")
    if item in _NAMES:
        return _NAMES[item]
    if section in MEASURES:
        measure = f"the measure “{MEASURES[section].TITLE}”"
        return f"the {_spelled(key)} of {measure}" if key else measure
    if section == "predictions":
        label, _, about = key.removeprefix("labels").removeprefix(".").partition(".")
        return (
            f"the bet on {ASPECTS[about].format(label)}"
            if about in ASPECTS
            else f"the bets on {label or 'label'}s"
        )
    if section == "judge" and key:
        return f"the judge’s {_spelled(key)}"
    return f"the {_spelled(key if key and section in ('sampling', 'injection') else item)}"


def _value(text: str) -> str | None:
    """None for one that would tell a reader nothing: a hash, or a long text."""
    text = " ".join(text.split())
    if text.startswith("["):
        text = text.strip("[]").replace('"', "").replace(",", ", ")
    return None if len(text) > _LONGEST_VALUE or text.startswith("hash ") else text.replace("_", " ")


def _happened(change: Change, is_whole: bool) -> str:
    before, after = _value(change.before), _value(change.after)
    if ABSENT in (before, after) and (is_whole or {None, "present"} & {before, after}):
        return "added" if before == ABSENT else "dropped"
    return f"from {before} to {after}".replace(ABSENT, "not set") if before and after else "changed"


def _members(kind: str, names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED and (kind == "wordings" or len(names) > 2 * _MOST_NAMED):
        return counted(len(names), _MEMBERS[kind])
    noun = _MEMBERS[kind] + "s" * (len(names) > 1)
    return f"the {noun} {listed(shortened(name, _LONGEST_NAME) for name in names)}"


def _phrases(found: Sequence[Change]) -> Iterator[str]:
    """One edit to many models or wordings is one phrase."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for change in found:
        member = _MEMBER.fullmatch(change.item)
        kind, name, key = member.groups("") if member else ("", "", change.item)
        groups.setdefault((kind, key, _happened(change, not key)), []).append(name)
    for (kind, key, happened), names in groups.items():
        if not kind:
            yield f"{shortened(_name(key), 80)} {happened}"
        elif not key:
            yield f"{_members(kind, names)} {happened}"
        # A model takes its dose and depth from the study's, unless it has its own.
        elif ("", f"injection.{key}", happened) not in groups:
            yield f"the {shortened(_spelled(key), 60)} of {_members(kind, names)} {happened}"


def plainly(found: Sequence[Change], most: int | None = None) -> str:
    """To follow "was changed:"."""
    phrases = list(_phrases(found))
    rest = len(phrases[most:]) if most else 0
    return "; ".join(phrases[:most] + [f"and {rest:,} more"] * bool(rest))
