"""The body of an HTML document as Markdown in which all text stays text."""

import re
from typing import Any

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

_MARKUP = re.compile(
    r"""
      [\\`*\[\]<|~$]
    | (?<![^\W_])_ | _(?![^\W_])            # an underscore inside a word means nothing
    | &(?=\#?\w+;)
    | !$                                    # could join a link that follows
    | :(?=//) | (?<=www)\. | @              # bare addresses become links in some editors
    | (?<!\S)\#
    """,
    re.VERBOSE,
)
_BLOCK_START = re.compile(r"^( ?\d*?)((?<!\d)[-+=>]|(?<=\d)[.)](?= |$))")


class _Converter(MarkdownConverter):
    def escape(self, text: str, parent_tags: set[str]) -> str:
        text = _MARKUP.sub(r"\\\g<0>", re.sub(r"[ \t\n]+", " ", text))
        return _BLOCK_START.sub(r"\1\\\2", text)

    def convert_code(self, el: Any, text: str, parent_tags: set[str]) -> str:
        """No escape works inside a code span, so text that could leave one is written plainly."""
        return (
            self.escape(text, parent_tags) if re.search(r"[`|\n]", text) or not text.strip() else f"`{text}`"
        )

    def convert_mark(self, el: Any, text: str, parent_tags: set[str]) -> str:
        """Markdown has no sign for it, and asterisks fail next to punctuation."""
        return f"<mark>{text}</mark>"

    def convert_br(self, el: Any, text: str, parent_tags: set[str]) -> str:
        """A cell has one line, in which "stable" above "too rare" must not read as one verdict."""
        return "; " if parent_tags & {"td", "th"} else "  \n"

    def convert_caption(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return f"{text.strip()}\n\n"


def to_markdown(html: str) -> str:
    main = BeautifulSoup(html, "html.parser").find("main")
    converter = _Converter(heading_style="atx", bullets="-", strip=["a"])
    return re.sub(r"\n{3,}", "\n\n", converter.convert(str(main))).strip() + "\n"
