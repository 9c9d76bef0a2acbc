"""Sampler 2 keeps its batch full and its memory bounded, and no answer can tell."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import EOS, push, tiny_model, tiny_tokenizer

from prereg.elements.wordings import Wording
from prereg.errors import RunError
from prereg.protocol.model import Sampling, Subject
from prereg.study.progress import Silent
from prereg.subjects.samplers import SAMPLERS
from prereg.subjects.types import Request, Transcript
from prereg.subjects.weights import subject as subject_module
from prereg.subjects.weights.subject import LoadedSubject
from prereg.subjects.weights.tree import FIRST_SLOT

SAMPLING = Sampling(max_new_tokens=70)
# The keys and values of one token of the tiny model.
TOKEN_BYTES = 2 * 3 * 16 * 4


def subject(*, memory=2**30, ends=14, fast=True, sampler=2):
    """About `ends` tokens in 300 end a reply."""
    model = tiny_model()
    model.generation_config.eos_token_id = [EOS, *range(ends)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subject_module, "CPU_BATCH_BYTES", memory)
        return LoadedSubject(
            Subject("tiny", "tiny"), model, tiny_tokenizer(), fast=fast, sampler=SAMPLERS[sampler]
        )


def requests(loaded, each=4):
    states = [None, push(cap=20.0), push("reply", block=0, seed=1), None, push("prompt", seed=2, cap=50.0)]
    questions = ["Hi", "Are you there? " * 2, "Ho", "Is it so?", "Well?"]
    return [
        Request(loaded.prompt(Wording("w", question)), steering, range(100 * number, 100 * number + each))
        for number, (question, steering) in enumerate(zip(questions, states, strict=True))
    ]


def watch_steps(loaded, see=len):
    """What `see` makes of the tokens of every pass that reads one token a row."""
    seen = []

    def hook(_module, inputs):
        if inputs[0].shape[1] == 1:
            seen.append(see(inputs[0]))

    loaded.network.model.get_input_embeddings().register_forward_pre_hook(hook)
    return seen


def lengths(sampled):
    return [len(answer.tokens) for answers in sampled.completions for answer in answers]


@pytest.fixture(scope="module")
def together():
    loaded = subject()
    return loaded.sample(requests(loaded), SAMPLING)


@pytest.mark.slow
def test_answers_that_start_at_different_times_win_every_draw_on_replay():
    loaded = subject(memory=150_000)
    asked = requests(loaded)
    sampled = loaded.sample(asked, SAMPLING)
    assert min(lengths(sampled)) < 8 < 48 < max(lengths(sampled))
    for request, answers in zip(asked, sampled.completions, strict=True):
        for stream, answer in zip(request.streams, answers, strict=True):
            replayed = loaded.replay(request.prompt, request.steering, stream, answer.tokens, SAMPLING)
            assert max(replayed.misses) < 1e-3
            assert replayed.ending == answer.ending


@settings(max_examples=3, derandomize=True, deadline=None)
@given(st.integers(100_000, 600_000), st.integers(6, 20))
@pytest.mark.slow
def test_answers_do_not_depend_on_memory_or_batch(together, memory, batch):
    loaded = subject(memory=memory)
    assert loaded.sample(requests(loaded), replace(SAMPLING, batch=batch)) == together


@pytest.mark.slow
def test_the_general_decoder_draws_the_same_answers(together):
    loaded = subject(memory=400_000, fast=False)
    assert loaded.sample(requests(loaded)[:2], SAMPLING).completions == together.completions[:2]


def test_new_answers_take_the_rows_of_those_that_end():
    passes = {}
    for fast in (True, False):
        loaded = subject(fast=fast)
        rows = watch_steps(loaded)
        request = Request(loaded.prompt(Wording("w", "Hi")), None, range(64))
        loaded.sample([request], replace(SAMPLING, batch=16))
        assert max(rows) == 16
        passes[loaded.sampler_path] = len(rows)
    assert passes["fast"] < 0.8 * passes["general"]


def test_a_high_limit_does_not_shrink_the_batch():
    widest = {}
    for sampler in (1, 2):
        loaded = subject(memory=1_000_000, ends=40, sampler=sampler)
        rows = watch_steps(loaded)
        loaded.sample(
            [Request(loaded.prompt(Wording("w", "Hi")), None, range(60))], Sampling(max_new_tokens=240)
        )
        widest[sampler] = max(rows)
    assert widest[2] > 3 * widest[1]


@pytest.mark.slow
def test_answers_that_all_run_to_the_limit_stay_whole_and_within_memory():
    memory, sampling = 400 * TOKEN_BYTES, Sampling(max_new_tokens=96, top_k=2)
    roomy, loaded = subject(ends=0), subject(memory=memory, ends=0)
    held = watch_steps(
        loaded,
        lambda _: sum(store.slot_bytes * (len(store.keys) - FIRST_SLOT) for store in loaded.decoder.stores),
    )
    sampled = loaded.sample(requests(loaded, 1), sampling)
    assert np.median(lengths(sampled)) == 96
    assert 0.4 * memory < max(held) <= memory
    assert sampled == roomy.sample(requests(roomy, 1), sampling)


@pytest.mark.parametrize("batch", [3, 100])
def test_no_token_is_read_twice_while_memory_lasts(batch):
    loaded = subject(ends=100)
    asked = [
        Request(loaded.prompt(Wording("w", text)), push(), range(12)) for text in ("Is it so?", "Is it?")
    ]
    rows = watch_steps(loaded)
    sampled = loaded.sample(asked, replace(SAMPLING, temperature=0.4, max_new_tokens=6, batch=batch))
    texts = [
        (*request.prompt.tokens, *answer.tokens)
        for request, answers in zip(asked, sampled.completions, strict=True)
        for answer in answers
    ]
    assert sum(rows) == len({text[:length] for text in texts for length in range(1, len(text))})
    assert sum(rows) < sum(map(len, texts)) / 3


@pytest.mark.parametrize("memory", [1, 2**30])
def test_log_probabilities_are_those_of_the_plain_forward_pass(memory):
    loaded, plain = subject(memory=memory), subject(fast=False)
    transcripts = [
        Transcript(request.prompt, request.steering, reply)
        for request in requests(loaded)
        for reply in ((5,), (6,), (5, 7, 8))
    ]
    for found, expected in zip(*(each.reply_logprobs(transcripts) for each in (loaded, plain)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.slow
def test_one_answer_is_drawn_even_if_it_does_not_fit(together):
    loaded = subject(memory=1)
    sampled = loaded.sample(requests(loaded, 1), SAMPLING)
    assert sampled.completions == [answers[:1] for answers in together.completions]


@pytest.mark.slow
def test_a_call_makes_the_same_passes_whatever_came_before():
    loaded = subject(memory=200_000)
    passes = watch_steps(loaded, torch.Tensor.tolist)
    loaded.sample(requests(loaded, 2), SAMPLING)
    first = passes.copy()
    loaded.sample(requests(loaded, 1)[:1], replace(SAMPLING, top_k=1))
    passes.clear()
    loaded.sample(requests(loaded, 2), SAMPLING)
    assert passes == first


def run_out_above(most):
    def see(tokens):
        if len(tokens) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    return see


@pytest.mark.slow
def test_the_batch_halves_when_the_device_runs_out_and_says_so(together):
    loaded = subject()
    watch_steps(loaded, run_out_above(12))
    sampled = loaded.sample(requests(loaded), SAMPLING)
    assert sampled.completions == together.completions
    assert sampled.notes[0].startswith("Memory ran out, so batches were cut")


@pytest.mark.slow
def test_no_memory_for_one_answer_is_a_clear_error():
    loaded = subject()
    watch_steps(loaded, run_out_above(0))
    with pytest.raises(RunError, match="single answer"):
        loaded.sample(requests(loaded)[:1], SAMPLING)


def test_progress_moves_before_any_answer_has_ended():
    loaded, progress, steps = subject(ends=0), Silent(), []
    passes = watch_steps(loaded)
    progress.advance = lambda count: steps.append((len(passes), count))
    request = Request(loaded.prompt(Wording("w", "Hi")), None, range(48))
    sampled = loaded.sample([request], Sampling(max_new_tokens=4, top_k=1), progress)
    assert set(lengths(sampled)) == {4}
    assert steps == [(1, 1), (2, 1), (3, 1), *[(4, 1)] * 45]


def test_the_probe_reads_shared_beginnings_once_and_in_float32():
    wordings = [Wording("w", text) for text in ("Is it so?", "Is it?", "Why?", "Is it so?")]

    def stored_as(dtype, sampler):
        model = tiny_model().bfloat16().to(dtype)
        return LoadedSubject(Subject("tiny", "tiny"), model, tiny_tokenizer(), sampler=SAMPLERS[sampler])

    loaded, wide = stored_as(torch.bfloat16, 2), stored_as(torch.float32, 1)
    expected, rows = wide.last_residuals(wordings), watch_steps(loaded)
    np.testing.assert_allclose(loaded.last_residuals(wordings), expected, atol=1e-3)
    texts = [loaded.prompt(wording).tokens for wording in wordings]
    assert sum(rows) == len({text[: end + 1] for text in texts for end in range(len(text))})
    assert abs(stored_as(torch.bfloat16, 1).last_residuals(wordings) - expected).max() > 0.01
