"""HTML to PDF/A-3b. Nothing is fetched, and no glyph is drawn that the file does not embed."""

import io
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout
from datetime import UTC, datetime
from functools import cache
from typing import Any, NoReturn

from prereg.errors import RunError
from prereg.reporting.characters import spell_out

_GET_PANGO = (
    "PDFs need the Pango library, which could not be loaded. Install it with "
    "`sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0` (Debian, Ubuntu), "
    "`sudo dnf install pango` (Fedora) or `brew install pango` (macOS), then repeat the command."
)
_GET_FONTS = (
    "PDFs need at least one font, and none is installed. Install some with "
    "`sudo apt-get install fontconfig fonts-dejavu-core fonts-urw-base35` (Debian, Ubuntu) or "
    "`sudo dnf install dejavu-fonts-all` (Fedora), then repeat the command."
)


@cache
def _weasyprint() -> Any:
    try:
        # On failure the import prints advice of its own to stdout, which belongs to --json.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            import weasyprint
            from weasyprint.text.ffi import ffi, fontconfig
    except OSError:
        raise RunError(_GET_PANGO) from None
    # Laying out text with no font at all ends the process, so ask Fontconfig first.
    config = ffi.gc(fontconfig.FcInitLoadConfigAndFonts(), fontconfig.FcConfigDestroy)
    fonts = fontconfig.FcConfigGetFonts(config, fontconfig.FcSetSystem)
    if fonts == ffi.NULL or not fonts.nfont:
        raise RunError(_GET_FONTS)
    return weasyprint


def check_renderer() -> None:
    """Raise RunError, saying what to install, unless this machine can write PDFs."""
    _weasyprint()


def _refusing_fetcher() -> Any:
    def refuse(url: str, headers: object = None) -> NoReturn:
        raise ValueError(f"A document may load nothing, and asked for {url}")

    fetcher = _weasyprint().urls.URLFetcher()
    fetcher.fetch = refuse
    return fetcher


def _lay_out(html: str) -> Any:
    source = _weasyprint().HTML(string=html, url_fetcher=_refusing_fetcher())
    return source.render(pdf_variant="pdf/a-3b")


def page_count(html: str) -> int:
    return len(_lay_out(html).pages)


def _undrawable(document: Any) -> set[str]:
    """Characters that no font has, or only a kind of colour font that the renderer may leave blank."""
    characters: set[str] = set()
    for font in document.fonts.values():
        characters.update(map(chr, font.missing))
        if font.svg or font.colr or font.bitmap:
            characters.update(*font.to_unicode.values())
    return {character for character in characters if not character.isascii()}


def _stop_interpolation(document: Any, pdf: Any) -> None:
    """Colour emoji are drawn as images, which PDF/A forbids a viewer to smooth."""
    for part in pdf.objects:
        if "Interpolate" in getattr(part, "extra", ()):
            part.extra["Interpolate"] = "false"


def write_pdf(html: str, attachments: Mapping[str, bytes]) -> bytes:
    now = datetime.now(UTC)
    while True:
        document = _lay_out(html)
        files = [
            _weasyprint().Attachment(
                file_obj=io.BytesIO(content), name=name, created=now, modified=now, relationship="Data"
            )
            for name, content in attachments.items()
        ]
        pdf: bytes = document.write_pdf(
            pdf_variant="pdf/a-3b", attachments=files, finisher=_stop_interpolation
        )
        spelled = spell_out(html, _undrawable(document))
        if spelled == html:
            return pdf
        html = spelled
