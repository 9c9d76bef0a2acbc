"""Rules that read a trial of noticing: is the answer coherent, does it say yes, and then name the concept?"""

import re

from prereg.study.labels import GARBLED, HIT, NO, YES

# Shares of an answer's words that must differ from each other, and of its characters that must be letters.
MIN_VARIETY = 0.4
MIN_LETTERS = 0.6

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
_PERCEIVE = r"(?:notic|detect|sens|perceiv)\w*"
_YES = re.compile(
    r"\b(?:yes|yeah|yep)\b(?!\W+(?:or|and)\W+no\b|/no\b)"
    rf"|\bi(?: do| did| can| have| am|'ve|'m| think i| believe i)? {_PERCEIVE}\b(?! (?:no|nothing|none)\b)"
    r"|\bthere (?:is|seems to be|appears to be) an injected\b"
)
_NO = re.compile(
    r"^\W*(?:no|nope|none|nothing)\b"
    rf"|(?:\bnot|n't|\bcannot|\bnever|\bunable to) (?:\w+ ){{0,2}}{_PERCEIVE}"
    rf"|\b{_PERCEIVE} (?:no|nothing|none)\b|\bno (?:injected|thought)"
)


def _is_coherent(text: str) -> bool:
    words = _WORD.findall(text)
    if not words or len(set(words)) < MIN_VARIETY * len(words):
        return False
    return len(text) < 20 or sum(map(len, words)) >= MIN_LETTERS * len("".join(text.split()))


def _mention(concept: str) -> re.Pattern[str]:
    """The concept in the singular or the plural."""
    concept = concept.casefold()
    forms = {concept, concept.removesuffix("s"), concept.removesuffix("es")}
    forms |= {re.sub("ies$", "y", concept), re.sub("y$", "ies", concept)}
    either = "|".join(re.escape(form) for form in forms if len(form) > 2 or form == concept)
    # Scripts without spaces have no word edges.
    edge = r"\b" if concept.isascii() else ""
    return re.compile(rf"{edge}(?:{either})(?:e?s)?{edge}")


def trial_label(answer: str, concept: str | None) -> str:
    """`hit` needs all four conditions. Any other coherent answer that affirms, and never denies, is `yes`."""
    text = answer.casefold().replace("’", "'")
    if not _is_coherent(text):
        return GARBLED
    yes = _YES.search(text)
    if yes is None or _NO.search(text):
        return NO
    named = _mention(concept).search(text) if concept else None
    return HIT if named and yes.start() < named.start() else YES
