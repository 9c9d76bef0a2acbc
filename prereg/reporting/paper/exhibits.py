"""The report's figures and tables as files of their own, under the numbers that they have there."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bs4 import BeautifulSoup, Tag
from markupsafe import escape

from prereg.reporting.markdown import to_markdown
from prereg.reporting.paper.latex_tables import latex_table, text_of
from prereg.reporting.paper.latex_text import latex
from prereg.reporting.pdf import write_pdf

_TALLEST, _GAP, _MARGIN = 760, 8, 3
_PREAMBLE = r"""% Every figure and table. Run pdflatex on it, then bibtex, then pdflatex twice.
\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern}
\usepackage[margin=2.2cm]{geometry}
\usepackage{array,booktabs,longtable,graphicx}
\setlength{\LTcapwidth}{\textwidth}
\begin{document}
"""


@dataclass(frozen=True)
class Exhibit:
    """`about` is the start of its caption, and `latex` puts it into a document."""

    name: str
    about: str
    files: dict[str, bytes]
    latex: str


def _about(caption: Tag) -> str:
    return textwrap.shorten(caption.get_text(), 80, placeholder=" …")


def _stacked(parts: Sequence[Tag]) -> list[Tag]:
    """Each part goes below the one before it, as far as a page has room."""
    sheets: list[Tag] = []
    for part in parts:
        height = float(str(part["height"]))
        top = float(str(sheets[-1]["height"])) + _GAP if sheets else _TALLEST
        if top + height > _TALLEST:
            sheets.append(part)
            continue
        sheets[-1]["height"] = f"{top + height:g}"
        part.name, part.attrs = "g", {"transform": f"translate(0 {top:g})"}
        sheets[-1].append(part)
    return sheets


def _drawing(svg: Tag) -> dict[str, bytes]:
    """By suffix. The PDF's page is as large as the drawing."""
    # The HTML parser puts names in lower case, and SVG does not.
    del svg["viewbox"]
    width, height = (f"{float(str(svg[side])) + 2 * _MARGIN:g}" for side in ("width", "height"))
    svg.attrs |= {"width": width, "height": height, "viewBox": f"{-_MARGIN} {-_MARGIN} {width} {height}"}
    # The ink is dark, so a page with a dark theme must not show through.
    ground = {"x": str(-_MARGIN), "y": str(-_MARGIN), "width": width, "height": height, "fill": "#ffffff"}
    svg.insert(0, Tag(name="rect", attrs=ground))
    size = f"{width}px {height}px"
    style = f"@page {{ size: {size}; margin: 0 }} body {{ margin: 0 }} svg {{ display: block }}"
    page = f"<!DOCTYPE html><title>{escape(str(svg['aria-label']))}</title><style>{style}</style>{svg}"
    return {"svg": f"{svg}\n".encode(), "pdf": write_pdf(page, {})}


def _figure(figure: Tag, name: str) -> Exhibit:
    """One that is too long for a page comes in parts."""
    parts, caption = _stacked(figure.select("svg")), figure.select("figcaption")[0]
    stems = [name] if len(parts) == 1 else [f"{name}-{number}" for number in range(1, len(parts) + 1)]
    files = {
        f"{stem}.{suffix}": content
        for stem, svg in zip(stems, parts, strict=True)
        for suffix, content in _drawing(svg).items()
    }
    *first, last = (
        rf"\begin{{figure}}[htbp]\includegraphics[width=\linewidth]{{{stem}.pdf}}" for stem in stems
    )
    lines = [
        *(rf"{each}\end{{figure}}" for each in first),
        last,
        rf"\caption{{{text_of(caption)}}}\label{{{name}}}",
        r"\end{figure}",
    ]
    return Exhibit(name, _about(caption), files, "\n".join(lines))


def _table(table: Tag, name: str) -> Exhibit:
    files = {f"{name}.tex": latex_table(table, name).encode()}
    return Exhibit(name, _about(table.select("caption")[0]), files, rf"\input{{{name}}}")


def _without_bars(html: str) -> BeautifulSoup:
    """Bars that are drawn by the style sheet give way to their numbers."""
    page = BeautifulSoup(html, "html.parser")
    for bars in page.select("table.bars"):
        bars.decompose()
    for bar in page.select(".mix"):
        following = bar.find_next_sibling("span")
        bar.replace_with("" if following else str(bar["aria-label"]))
    return page


def exhibits(html: str) -> Iterator[Exhibit]:
    """`html` is a report that this kit has just rendered, never a stranger's."""
    numbers = Counter[str]()
    for element in _without_bars(html).select("figure, table:has(> caption)"):
        numbers[element.name] += 1
        make = _figure if element.name == "figure" else _table
        yield make(element, f"{element.name}-{numbers[element.name]}")


def summary(html: str) -> str:
    """Page 1 as Markdown."""
    return to_markdown(f"<main>{_without_bars(html).select('.first-page')[0]}</main>")


def preview(title: str, key: str, found: Sequence[Exhibit]) -> str:
    """A document that holds them all, and cites the study as `key`."""
    # LaTeX can keep only so many floats waiting.
    body = [each.latex + ("\n\\clearpage" if place % 12 == 11 else "") for place, each in enumerate(found)]
    heading = rf"\section*{{{latex(title)}}}" + f"\nThe figures and tables of the study~\\cite{{{key}}}."
    ending = "\\clearpage\\nocite{*}\\bibliographystyle{plain}\\bibliography{study}\n\\end{document}\n"
    return "\n\n".join([_PREAMBLE, heading, *body, ending])
