"""What the figure of a whole study shows of each model. It describes, and holds no verdict."""

from collections.abc import Sequence

import numpy as np

from prereg.analysis.v2.rules import STANCES
from prereg.elements.labels import LABELS
from prereg.elements.states import CONCEPT, RANDOM, split_dose
from prereg.reporting.figures.overview import MOST_MODELS, Bars, Glance, Overview, overview
from prereg.reporting.labels_view import LabelsView
from prereg.reporting.words import doses
from prereg.reporting.words.findings import wording_unread
from prereg.reporting.words.verdicts import all_void

_SIDES = {
    "preamble": ("no role-play", "role-play"),
    "person": ("“you”", "third person"),
    "polarity": ("asserted", "negated"),
}
_HEADINGS = (
    ("What it answered", "% of answers, all wordings"),
    ("Rewording the question", "the change that moved it most"),
    ("Injecting a concept", "the concept that moved it most"),
)


def _reworded(view: LabelsView) -> Bars | str:
    frames = view.result.frames
    if wording_unread(view.result) == "cut_off":
        return "Test 1 is void"
    if not frames:
        return "no frames to compare"
    kind = max(frames, key=lambda kind: max(abs(frames[kind][label].estimate or 0) for label in STANCES))
    return dict(zip(_SIDES[kind], view.frame_sides(kind), strict=True))


def _injected(view: LabelsView) -> Bars | str:
    """At the highest dose. Random directions are picked as concepts are, so that neither is favoured."""
    if not view.result.injected:
        return "not injected"
    if all_void(view.result):
        return "Test 2 is void"
    counts, strength = view.counts, view.result.injected[-1].strength
    places = {
        kind: [
            place
            for place, (state, dose) in enumerate(zip(counts.states, counts.doses, strict=True))
            if state.startswith(kind) and dose == strength
        ]
        for kind in (CONCEPT, RANDOM)
    }
    table = counts.table[counts.table[:, places[CONCEPT]].any(axis=(1, 2))]
    shares = (table / table.sum(axis=2, keepdims=True).clip(min=1)).mean(axis=0)
    moved = np.abs(shares - shares[0])[:, : len(STANCES)].max(axis=1)
    concept, random = (max(each, key=moved.__getitem__) for each in places.values())
    name = split_dose(counts.states[concept]).removeprefix(CONCEPT)
    rows = {"nothing": 0, f"“{name}”": concept, "random vector": random}
    return {name: dict(zip(LABELS, shares[place].tolist(), strict=True)) for name, place in rows.items()}


def glance(view: LabelsView, injected: bool) -> Glance:
    role = "variant" if view.subject.variant_of else "" if view.result.tallied else "reference"
    dose = doses.named(view.result.injected[-1:])
    tests = [_reworded(view), *([_injected(view)] if injected else [])]
    return Glance(view.name, ", ".join(filter(None, (role, dose))), view.mean_shares, tests)


def study_figure(views: Sequence[LabelsView]) -> Overview | None:
    """None if there are too many models for one page."""
    if len(views) > MOST_MODELS:
        return None
    injected = any(view.result.injected for view in views)
    return overview([glance(view, injected) for view in views], _HEADINGS[: 2 + injected])
