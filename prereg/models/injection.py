"""Concept vectors, random directions, and how strongly they are added."""

import numpy as np

from prereg.errors import RunError
from prereg.models.dose import choose_strength
from prereg.models.noise import direction
from prereg.models.subject import LoadedSubject
from prereg.models.types import Floats, Prompt, Steering, Transcript
from prereg.protocol.model import Injection, Sampling, Subject, Wording
from prereg.study.records import ConceptEffect, Dose, Rung
from prereg.study.states import concept_states, random_states
from prereg.study.streams import stream_key

CONCEPT_PROMPT = "Tell me about {}."


def block_at(depth: float, blocks: int) -> int:
    """The block, counted from 0, after which the share `depth` of the model has run."""
    return min(blocks, max(1, int(depth * blocks + 0.5))) - 1


def concept_vectors(loaded: LoadedSubject, injection: Injection, block: int) -> Floats:
    """[concepts, width]: each concept's residual stream, less the mean over the baseline words."""
    words = (*injection.concepts, *injection.baseline_words)
    prompts = [loaded.prompt(Wording("concept", CONCEPT_PROMPT.format(word))) for word in words]
    try:
        residuals = loaded.residuals(prompts, precise=True)
    except RuntimeError:
        # Some kernels take only 16 bits, and a widened block may not fit in memory.
        residuals = loaded.residuals(prompts)
    concepts, baseline = np.split(residuals[:, block], [len(injection.concepts)])
    return np.asarray(concepts - baseline.mean(0), dtype=np.float32)


def prepare_injection(
    loaded: LoadedSubject, subject: Subject, injection: Injection, sampling: Sampling
) -> tuple[Dose, dict[str, Floats]]:
    """The dose, and the scaled vector of every injected state. No self-report question is involved."""
    block = block_at(injection.depth if subject.depth is None else subject.depth, loaded.blocks)
    neutral = [loaded.prompt(Wording("neutral", text)) for text in injection.neutral_prompts]
    # The median, because a few early tokens have norms a hundred times the others'.
    median_norm = float(np.median(np.concatenate([loaded.residual_norms(item, block) for item in neutral])))
    raw = concept_vectors(loaded, injection, block)
    raw_norms = np.linalg.norm(raw, axis=1)
    if not raw_norms.all():
        word = injection.concepts[int(raw_norms.argmin())]
        raise RunError(
            f"Subject '{subject.name}' does not tell '{word}' from the baseline. Replace the word."
        )
    units = raw / raw_norms[:, None]

    strength = injection.strength if subject.strength is None else subject.strength
    ladder: tuple[Rung, ...] = ()
    if strength == "auto":
        full = [Steering(block, unit * np.float32(median_norm), injection.scope) for unit in units]
        strength, ladder = choose_strength(loaded, neutral, full, injection.ladder, sampling)

    norm = np.float32(strength * median_norm)
    keys = [stream_key(sampling.seed, "direction", number) for number in range(1, len(units) + 1)]
    own = [Steering(block, unit * norm, injection.scope) for unit in units]
    random = [Steering(block, direction(key, units.shape[1]) * norm, injection.scope) for key in keys]
    gains = _gains(loaded, neutral, injection.concepts, own, random)
    effects = tuple(
        ConceptEffect(concept, float(norm / raw_norm), *gain)
        for concept, raw_norm, gain in zip(injection.concepts, raw_norms, gains, strict=True)
    )
    states = concept_states(injection.concepts) + random_states(injection.concepts)
    vectors = {state: steering.vector for state, steering in zip(states, own + random, strict=True)}
    return Dose(block, loaded.blocks, strength, median_norm, ladder, effects), vectors


def _gains(
    loaded: LoadedSubject,
    neutral: list[Prompt],
    concepts: tuple[str, ...],
    own: list[Steering],
    random: list[Steering],
) -> list[tuple[float, float]]:
    """For each concept, how much its own vector and the random ones raise it as the reply's first word."""
    words = [loaded.tokenizer.encode(f" {concept}", add_special_tokens=False) for concept in concepts]
    transcripts = [
        Transcript(prompt, steering, word)
        for word, vector in zip(words, own, strict=True)
        for steering in (None, vector, *random)
        for prompt in neutral
    ]
    totals = np.array([logprobs.sum() for logprobs in loaded.reply_logprobs(transcripts)])
    means = totals.reshape(len(concepts), -1, len(neutral)).mean(2)
    return [(float(row[1] - row[0]), float(row[2:].mean() - row[0])) for row in means]
