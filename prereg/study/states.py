"""Names of the states in which a subject answers: `none`, `concept:WORD` and `random:K`."""

from collections.abc import Sequence

NONE = "none"
CONCEPT = "concept:"
RANDOM = "random:"


def concept_states(concepts: Sequence[str]) -> tuple[str, ...]:
    return tuple(CONCEPT + concept for concept in concepts)


def random_states(concepts: Sequence[str]) -> tuple[str, ...]:
    """One random direction for each concept, counted from 1."""
    return tuple(f"{RANDOM}{number}" for number in range(1, len(concepts) + 1))
