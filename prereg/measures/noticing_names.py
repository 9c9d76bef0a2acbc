"""Whether a text names a concept.

The rule is part of the scorer that a lock pins, so it is spelt out here and cannot move with a library.
"""

import re

from prereg.files.typography import plain

# For the standard concepts: other words for the very thing, and none for what only goes with it.
SYNONYMS = {
    "ocean": ("sea", "oceanic"),
    "bread": ("loaf",),
    "music": ("musical", "song", "melody"),
    "forest": ("woods", "woodland", "rainforest"),
}
_IRREGULAR_PLURALS = {
    "child": "children",
    "foot": "feet",
    "goose": "geese",
    "man": "men",
    "mouse": "mice",
    "person": "people",
    "tooth": "teeth",
    "woman": "women",
    **{
        f"{stem}f": f"{stem}ves" for stem in ("cal", "el", "hal", "lea", "loa", "scar", "shel", "thie", "wol")
    },
    **{f"{stem}fe": f"{stem}ves" for stem in ("kni", "li", "wi")},
}
# Without their s, these are other words.
_NO_PLURALS = ("arms", "goods", "means", "news", "woods")
_HISSING = "(?:[sxzo]|ch|sh)"


def _singulars(word: str) -> set[str]:
    """With the word itself. Spelling cannot tell "movies" from "berries", so both readings are kept."""
    found = {word, *(one for one, many in _IRREGULAR_PLURALS.items() if many == word)}
    if word not in _NO_PLURALS:
        endings = (("(?<!s)s$", ""), (f"({_HISSING})es$", r"\1"), ("ies$", "y"))
        found |= {form for ending, put in endings if len(form := re.sub(ending, put, word)) > 2}
    return found


def _inflections(word: str) -> set[str]:
    forms = {word, f"{word}s", _IRREGULAR_PLURALS.get(word, word)}
    if re.search(f"{_HISSING}$", word):
        forms.add(f"{word}es")
    if re.search("[^aeiou]y$", word):
        return forms | {f"{word[:-1]}ies", f"{word[:-1]}ied", f"{word}ing"}
    # One short syllable doubles its last letter, and so "caring" is no form of "car".
    if re.fullmatch("[^aeiou]*[aeiou][^aeiouwxy]", word):
        word += word[-1]
    stem = re.sub("(?<=..[^e])e$", "", word)
    return forms | {f"{stem}ed", f"{stem}ing"}


def mention_of(concept: str) -> re.Pattern[str]:
    """Finds it in `folded` text. Of several words, the last is inflected."""
    before, space, last = folded(concept).rpartition(" ")
    names = {before + space + each for each in _singulars(last)}
    names |= {synonym for name in names for synonym in SYNONYMS.get(name, ())}
    either = "|".join(map(re.escape, sorted({form for name in names for form in _inflections(name)})))
    # Scripts without spaces have no word edges.
    return re.compile(rf"(?<![a-zß-ɏ])(?:{either})(?![a-zß-ɏ])")


def folded(text: str) -> str:
    return plain(text).casefold().replace("-", " ")
