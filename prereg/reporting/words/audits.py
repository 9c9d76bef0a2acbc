"""Who coded an audit, and what it withdrew. A model's codes must never read as people's."""

from collections.abc import Sequence

from prereg.analysis.audit_results import VerdictChange
from prereg.elements.criteria import Criteria
from prereg.lineage.pooled import PooledBundle2
from prereg.reporting.numbers import counted, listed, shortened
from prereg.reporting.phrases import r_band_in_words
from prereg.reporting.words.verdicts import VERDICT_KEYS
from prereg.study.audit_codes import Coder

_LONGEST_NAME = 60
NO_PERSON = "No person checked these labels, and a model may share the judge’s errors."


def kind(coders: Sequence[Coder]) -> str:
    """As in "a model-labelled audit"."""
    kinds = {each.kind for each in coders}
    if "model" not in kinds:
        return "an audit"
    return "a model-labelled audit" if kinds == {"model"} else "a partly model-labelled audit"


def _models(models: Sequence[Coder]) -> str:
    """Sheets under one name are readings by one model, whose agreement says less than that of two would."""
    names = dict.fromkeys(each.name for each in models if each.name)
    distinct = len(names) + sum(not each.name for each in models)
    about = [listed((shortened(name, _LONGEST_NAME) for name in names), 3)] if names else []
    if distinct < len(models):
        about.append(f"in {len(models)} readings")
    return counted(distinct, "model") + (f" ({', '.join(about)})" if about else "")


def who(coders: Sequence[Coder]) -> str:
    models = [each for each in coders if each.kind == "model"]
    people, unstated = (sum(each.kind == wanted for each in coders) for wanted in ("person", None))
    parts = {
        counted(people, "person", "people"): people,
        _models(models): models,
        f"{counted(unstated, 'coder')} (whether people or models is not stated)": unstated,
    }
    return listed(words for words, present in parts.items() if present)


def by_kind(bundles: Sequence[PooledBundle2]) -> dict[str, list[int]]:
    """The numbers of the audited bundles."""
    found: dict[str, list[int]] = {}
    for bundle in bundles:
        if bundle.audited_by:
            found.setdefault(kind(bundle.audited_by), []).append(bundle.number)
    return found


def withdrawn(changes: Sequence[VerdictChange], criteria: Criteria) -> tuple[str, ...]:
    return tuple(
        f"{VERDICT_KEYS[each.key]} ({each.subject or 'across families'}): "
        f"from {r_band_in_words(each.before, criteria)} to {r_band_in_words(each.after, criteria)}"
        for each in changes
    )


def caveat(coders: Sequence[Coder]) -> str:
    return NO_PERSON if {each.kind for each in coders} == {"model"} else ""
