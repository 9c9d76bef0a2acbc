"""From a template and its context to a finished document."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import cast

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from prereg.analysis.v2.rules import STANCES
from prereg.elements.labels import LABELS
from prereg.measures import MEASURES
from prereg.measures.measure import Quoted
from prereg.reporting import measures, numbers, phrases
from prereg.reporting.band_names import true_of
from prereg.reporting.characters import direction, reveal_hidden
from prereg.reporting.editions import EDITIONS
from prereg.reporting.evidence import marked
from prereg.reporting.figures import canvas, cells
from prereg.reporting.pdf import page_count, write_pdf
from prereg.reporting.sources import SOURCES
from prereg.reporting.words import (
    audits,
    changes,
    directions,
    doses,
    findings,
    late,
    overview,
    pilots,
    reasons,
    repeats,
    rules,
    verdicts,
)
from prereg.version import __version__

# Type sizes to try, as shares of the usual one, until the `first_page` block fits on one page.
_FIRST_PAGE_SCALES = (1.0, 0.94, 0.88, 0.82, 0.76)

_FONTS = {
    "SERIF": "P052, Palatino, Palatino Linotype, Liberation Serif, DejaVu Serif, serif",
    "SANS": "Nimbus Sans, Helvetica, Arial, Liberation Sans, DejaVu Sans, sans-serif",
    "MONO": "DejaVu Sans Mono, Menlo, Consolas, Liberation Mono, monospace",
}
_FILTERS = (
    direction,
    true_of,
    marked,
    numbers.number,
    numbers.interval,
    numbers.setting,
    numbers.percent,
    numbers.counted,
    numbers.listed,
    numbers.moment,
    numbers.shortened,
    phrases.in_words,
    phrases.r_band_in_words,
    phrases.dose_in_brief,
    phrases.json_text,
    phrases.one_line,
    phrases.typeset,
)


@dataclass(frozen=True)
class Rendered:
    """One self-contained HTML file, and the same document as unsigned PDF/A-3b."""

    html: str
    pdf: bytes


@cache
def _environment(format: int) -> Environment:
    edition = EDITIONS[format]
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader("prereg.reporting", folder) for folder in (edition.templates, "templates")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.tests["quoted"] = lambda piece: isinstance(piece, Quoted)
    environment.globals.update(
        {name: Markup(stack) for name, stack in _FONTS.items()},
        canvas=canvas,
        finding_figure=measures.finding_figure,
        LABELS=LABELS,
        MEASURES=MEASURES,
        phrases=phrases,
        SOURCES=SOURCES,
        pilots=(),
        said=edition.said,
        VERDICT_KEYS=edition.verdict_keys,
        why_across=edition.why_across,
        words={
            "audits": audits,
            "changes": changes,
            "directions": directions,
            "doses": doses,
            "findings": findings,
            "late": late,
            "overview": overview,
            "pilots": pilots,
            "reasons": reasons,
            "repeats": repeats,
            "rules": rules,
            "verdicts": verdicts,
        },
        STANCES=STANCES,
        ROW=cells.ROW,
        version=__version__,
        first_page_scale=1,
        first_page_only=False,
    )
    return environment


def render_html(template: str, context: Mapping[str, object]) -> str:
    """Every value is escaped, and no character that hides or reorders text survives."""
    environment = _environment(cast("int", context["format"]))
    return reveal_hidden(environment.get_template(template).render(context))


def _first_page_scale(template: str, context: Mapping[str, object]) -> float:
    for scale in _FIRST_PAGE_SCALES:
        if (
            page_count(render_html(template, {**context, "first_page_scale": scale, "first_page_only": True}))
            == 1
        ):
            return scale
    # It takes two pages at any legible size.
    return _FIRST_PAGE_SCALES[0]


def render_document(
    template: str, context: Mapping[str, object], attachments: Mapping[str, bytes] | None = None
) -> Rendered:
    """`template` extends base.html, and is that of the context's `format`. `attachments` go into the PDF."""
    html = render_html(template, {**context, "first_page_scale": _first_page_scale(template, context)})
    return Rendered(html, write_pdf(html, attachments or {}))
