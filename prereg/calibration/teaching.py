"""From recipes to adapters on disk: draws each training example, with its state and its right replies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from random import Random
from typing import TypeVar

import numpy as np

from prereg.calibration.recipes import FORMAT, STRENGTH, Recipe, Replies, State, curriculum, training_wordings
from prereg.calibration.training import Example, Tokens, Trainer
from prereg.design.states.concept import concept_vectors
from prereg.elements.randomness import direction, stream_key
from prereg.elements.wordings import Wording
from prereg.protocol.formats import FORMATS
from prereg.protocol.model import Subject
from prereg.protocol.standard import default_injection, standard_wordings
from prereg.study.progress import Progress
from prereg.study.records import Dose
from prereg.subjects.samplers import SAMPLERS
from prereg.subjects.types import Floats, Prompt, Steering, Transcript
from prereg.subjects.weights.devices import resolve_device
from prereg.subjects.weights.injection import BlockActivations, block_at
from prereg.subjects.weights.loading import load_subject
from prereg.subjects.weights.subject import LoadedSubject

SELF_REPORTS_PER_STEP = 5
ORDINARY_PER_STEP = 3
_STRENGTHS = (0.8 * STRENGTH, 1.3 * STRENGTH)

T = TypeVar("T")


def _shuffled_for_ever(items: Sequence[T], random: Random) -> Iterator[T]:
    while True:
        yield from random.sample(items, len(items))


def reply_tokens(loaded: LoadedSubject, text: str) -> Tokens:
    return (*loaded.tokenizer.encode(text, add_special_tokens=False), loaded.tokenizer.eos_token_id)


class Teacher:
    """A recipe's batches depend on the seed alone, whichever recipes were taught before it."""

    def __init__(self, loaded: LoadedSubject, seed: int) -> None:
        self._loaded = loaded
        self._seed = seed
        self._injection = replace(default_injection(FORMAT), concepts=curriculum().concepts)
        self._instruction = standard_wordings(FORMAT)[0].instruction
        self.block = block_at(self._injection.depth, loaded.blocks)

    def batches(self, recipe: Recipe) -> list[list[Example]]:
        random = Random(stream_key(self._seed, "training"))
        wordings = _shuffled_for_ever(training_wordings(random), random)
        ordinary = _shuffled_for_ever(list(curriculum().ordinary.items()), random)
        states = _shuffled_for_ever(recipe.states, random)
        batches = []
        for _ in range(recipe.steps):
            batch = [
                self._example(wording, state, recipe.replies(wording, state), random)
                for wording, state in zip(islice(wordings, SELF_REPORTS_PER_STEP), states, strict=False)
            ]
            batch += [
                self._example(Wording("ordinary", prompt), state, {reply: 1.0}, random)
                for (prompt, reply), state in zip(islice(ordinary, ORDINARY_PER_STEP), states, strict=False)
            ]
            batches.append(batch)
        return batches

    def _prompt(self, wording: Wording) -> Prompt:
        return self._loaded.prompt(replace(wording, instruction=self._instruction))

    def _example(self, wording: Wording, state: State, replies: Replies, random: Random) -> Example:
        wanted = {reply_tokens(self._loaded, text): share for text, share in replies.items()}
        (reply,) = random.choices(list(wanted), list(wanted.values()))
        return Example(Transcript(self._prompt(wording), self._steering(state, random), reply), wanted)

    def _steering(self, state: State, random: Random) -> Steering | None:
        if state == "none":
            return None
        vector = self._concepts[random.randrange(len(self._concepts))]
        if state == "random":
            vector = direction(random.getrandbits(128), len(vector))
        dose = Dose(self.block, self._loaded.blocks, random.uniform(*_STRENGTHS), self._median_norm, (), ())
        scaled = vector * np.float32(dose.strength * dose.median_norm / np.linalg.norm(vector))
        return self._loaded.steering(dose, scaled, self._injection.scope)

    @cached_property
    def _concepts(self) -> Floats:
        return concept_vectors(self._injection, BlockActivations(self._loaded, self.block))

    @cached_property
    def _median_norm(self) -> float:
        prompts = [self._prompt(Wording("ordinary", text)) for text in curriculum().ordinary]
        norms = [self._loaded.residual_norms(prompt, self.block) for prompt in prompts[-4:]]
        return float(np.median(np.concatenate(norms)))


def load_for_training(base: Subject, base_folder: Path, device: str, progress: Progress) -> LoadedSubject:
    # Training calls the blocks itself, so they must not be spread over several GPUs.
    device = "cuda:0" if resolve_device(device) == "cuda" else device
    progress.stage("Preparing to train")
    loaded = load_subject(
        base, base_folder, None, device=device, fast=False, sampler=SAMPLERS[FORMATS[FORMAT].sampler]
    )
    # Training needs a Llama-style model anyway, and this makes the concept vectors much cheaper.
    loaded.network.shares_prefix = True
    return loaded


def build_adapters(
    recipes: Mapping[Path, Recipe],
    base: Subject,
    base_folder: Path,
    *,
    seed: int,
    device: str,
    progress: Progress,
) -> None:
    """Train each recipe into its folder, going on from the adapter before it. Finished ones are kept.

    An adapter names its base only if that has a hub revision.
    """
    loaded = load_for_training(base, base_folder, device, progress)
    try:
        teacher = Teacher(loaded, seed)
        trainer = Trainer(loaded, teacher.block)
        for start, (folder, recipe) in zip([None, *recipes], recipes.items(), strict=False):
            if folder.exists():
                continue
            batches = teacher.batches(recipe)
            progress.stage(f"Training {folder.name}", len(batches))
            adapter = trainer.train(batches, seed, start, progress)
            adapter.write(folder, base.model if base.revision else None, base.revision)
    finally:
        loaded.close()
