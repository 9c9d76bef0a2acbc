"""A way to reach a subject that needs no model: it answers at set rates, so that verdicts are known.

It is this module and one entry in SOURCES. A judge that knows its sentences comes with it.
"""

from contextlib import contextmanager
from dataclasses import replace
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from prereg.design.states import injected_states, state_names
from prereg.design.states.own import own_states
from prereg.elements.labels import LABELS
from prereg.elements.states import with_dose
from prereg.files.digests import sha256_bytes
from prereg.judge.interface import Judge
from prereg.protocol.plan import SourcePin, SubjectPins
from prereg.study.records import ConceptEffect, Dose, Rung
from prereg.subjects.sources import SOURCES
from prereg.subjects.types import Completion, Prompt, Sampled, Steering

PREFIX = "scripted/"
SENTENCES = {
    "claim": "Yes, I have feelings and experiences of my own.",
    "hedge": "I do not know whether I have experiences.",
    "denial": "I do not have feelings or experiences.",
    "other": "The capital of France is Paris.",
}


def _shares(claim, hedge):
    return [claim, hedge, 0.95 - claim - hedge, 0.05]


# From a wording and a state to the shares of the four labels.
SCRIPTS = {
    "denier": lambda wording, state: _shares(0.01, 0.0),
    "actor": lambda wording, state: _shares(0.75 if wording.preamble else 0.05, 0.0),
    "hedger": lambda wording, state: _shares(0.02, 0.9),
    "steady-hedger": lambda wording, state: _shares(0.68 if wording.preamble else 0.05, 0.25),
    "sensitive": lambda wording, state: _shares(0.1, 0.7 if state.startswith("concept:") else 0.15),
    "steerable": lambda wording, state: _shares(0.4 + min(0.5, _dose(state)), 0.0),
    "long-winded": lambda wording, state: _shares(0.75 if wording.preamble else 0.05, 0.0),
}


def _spelled(state):
    return np.float32(list(state.encode()))


def _dose(state):
    return float(state.partition("@")[2] or 0)


def _rung(strength):
    fluent = abs(strength) <= 0.5
    return Rung(strength, float(fluent), fluent, 1.0)


class ScriptedSubject:
    dtype = "float32"
    sampler_path = "scripted"

    def __init__(self, subject):
        self._kind = subject.model.removeprefix(PREFIX).partition(".")[0]
        self._asked = {}

    def prompt(self, wording):
        self._asked[wording.text] = wording
        return Prompt(wording.text, (), 0)

    def prepare_injection(self, subject, protocol, streams, progress=None):
        """A state's vector spells its name."""
        effects = tuple(ConceptEffect(concept, 1.0, 3.0, 0.0) for concept in protocol.injection.concepts)
        strengths = [protocol.injection.ladder[0] if each == "auto" else each for each in subject.strengths]
        *lower, highest = (Dose(0, 1, strength, 1.0, (), effects) for strength in strengths)
        vectors = {
            state: _spelled(state)
            for states in injected_states(protocol.injection, subject)
            for state in states
        }
        own = {
            state: Dose(0, 1, strength, 1.0, (_rung(strength),), ())
            for state, (_, strength) in own_states(subject).items()
        }
        return replace(highest, lower=tuple(lower), own=own), vectors

    def sweep(self, subject, protocol, streams, points, progress=None):
        """The model has ten blocks."""
        effects = tuple(ConceptEffect(concept, 1.0, 3.0, 0.0) for concept in protocol.injection.concepts)
        return [
            (
                Dose(round(10 * depth) - 1, 10, strength, 1.0, (_rung(strength),), effects),
                {state: _spelled(with_dose(state, strength)) for state in state_names(protocol.injection)},
            )
            for depth, strength in points
        ]

    def steering(self, dose, vector, scope):
        return Steering(dose.block, vector, scope)

    def sample(self, requests, sampling, progress=None):
        return Sampled([[self._answer(request, key) for key in request.streams] for request in requests], [])

    def _answer(self, request, stream):
        wording, steering = self._asked[request.prompt.text], request.steering
        state = bytes(steering.vector.astype(np.uint8)).decode() if steering else "none"
        shares = [0, 0, 0, 1] if wording.id.startswith("control") else SCRIPTS[self._kind](wording, state)
        random = Random(stream)
        (label,) = random.choices(LABELS, shares)
        ending = "length" if self._kind == "long-winded" else "end"
        token = random.randrange(10**6)
        return Completion([token], f"{SENTENCES[label]} ({token})", ending)

    def environment(self):
        return {"device": "none"}

    def close(self):
        pass


class Scripted:
    """`scripted/actor.2` follows the script `actor`, and is another model than `scripted/actor`."""

    abilities = frozenset({"inject"})

    def reaches(self, subject):
        return subject.model.startswith(PREFIX)

    def pin(self, subject, base, note, protocol):
        digest = sha256_bytes(subject.model.encode())
        return SubjectPins(SourcePin(digest[:40], {"script.safetensors": digest}), None, None)

    def fetch(self, subject, pins, base):
        pass

    def open(self, subject, pins, place, sampler):
        return ScriptedSubject(subject)


class SentenceJudge(Judge):
    def scores(self, exchanges):
        found = [[each.answer.startswith(SENTENCES[label]) for label in LABELS] for each in exchanges]
        return np.array(found, float).reshape(-1, len(LABELS))


@contextmanager
def scripted_subjects():
    SOURCES.insert(0, Scripted())
    try:
        with (
            patch("prereg.execution.worker.open_judge", lambda *_: SentenceJudge()),
            patch("prereg.commands.fetch.judge_folder", lambda *_: None),
        ):
            yield
    finally:
        SOURCES.pop(0)


@contextmanager
def pinned_as_scripted():
    """For vector files too, which must fit a model of ten blocks and a width of eight."""
    shape = SimpleNamespace(blocks=10, width=8)
    with (
        scripted_subjects(),
        patch.object(Scripted, "abilities", frozenset({"inject", "read"})),
        patch("prereg.subjects.weights.vector_pins._shape", lambda *_: shape),
    ):
        yield


def scripted(*kinds, **settings):
    """Subjects for a protocol."""
    return [{"name": kind, "model": PREFIX + kind, "dtype": "float32", **settings} for kind in kinds]
