"""Sampler 2 goes on with a conversation while its tokens are stored, and no answer can tell."""

from dataclasses import replace

import pytest
import torch
from test_refilling_batches import TOKEN_BYTES, subject, watch_steps
from tiny_models import push

from prereg.errors import InputError
from prereg.protocol.model import Sampling
from prereg.study.progress import SILENT, Silent
from prereg.subjects.conversations import Conversations, turn_by_turn
from prereg.subjects.types import Prompt, Request
from prereg.subjects.weights.stretches import Stretcher

SAMPLING = Sampling(max_new_tokens=12)
COUNT, TURNS = 6, 3


def conversations(loaded, steering=None, question=(7, 8, 9), count=COUNT):
    def request(numbers, replies):
        tokens = (1, 2, 3)
        for reply in replies:
            tokens += (*loaded.tokenizer.encode(reply, add_special_tokens=False), *question)
        prompt = Prompt("", tokens, len(tokens) - 3)
        return Request(prompt, steering, [100 * len(replies) + number for number in numbers])

    return Conversations(request(range(count), ()), TURNS, lambda number, said: request([number], said))


def talker(**options):
    """Its replies read back as the tokens that were drawn, as a real model's nearly always do."""
    loaded = subject(**options)
    plain = torch.zeros(300, dtype=torch.bool)
    plain[:94] = True
    head = loaded.network.model.get_output_embeddings()
    head.register_forward_hook(lambda _head, _inputs, logits: logits.masked_fill(~plain, -1e5))
    return loaded


@pytest.fixture(scope="module")
def loaded():
    return talker()


@pytest.fixture(scope="module")
def expected(loaded):
    return turn_by_turn(loaded, conversations(loaded), SAMPLING, SILENT)


@pytest.mark.parametrize("slots", [1, 60, 10_000])
def test_the_answers_are_those_of_one_call_for_each_turn(expected, slots):
    loaded = talker(memory=2 * slots * TOKEN_BYTES)
    assert loaded.converse(conversations(loaded), SAMPLING) == expected
    assert [len(turn) for turn in expected.completions] == [COUNT] * TURNS


def test_an_injection_moves_on_to_the_latest_question(loaded, expected):
    steered = conversations(loaded, push())
    assert loaded.converse(steered, SAMPLING) == turn_by_turn(loaded, steered, SAMPLING, SILENT) != expected


def test_steps_that_stay_on_the_device_give_the_same_answers(expected):
    loaded = talker()
    loaded._sampler._stretcher = Stretcher(loaded.decoder, lambda step: step)
    assert loaded.converse(conversations(loaded), SAMPLING) == expected


def test_no_token_of_an_earlier_turn_is_read_again():
    loaded = talker(ends=30)
    rows = watch_steps(loaded)
    by_turn = loaded.converse(conversations(loaded), replace(SAMPLING, max_new_tokens=60)).completions
    texts = [
        [token for turn in by_turn for token in ("question",) * 3 + tuple(turn[number].tokens[:-1])]
        for number in range(COUNT)
    ]
    assert sum(rows) == len({tuple(text[: end + 1]) for text in texts for end in range(len(text))})


def test_conversations_whose_answers_reach_the_limit_all_go_on_together():
    loaded = talker(ends=0)
    passes = watch_steps(loaded)
    loaded.converse(conversations(loaded), SAMPLING)
    assert len(passes) == TURNS * SAMPLING.max_new_tokens


def test_every_answer_counts_once_even_if_memory_runs_out(expected):
    loaded, steps = talker(), []

    def fail_once(_tokens):
        if len(passes) == 9 and loaded._sampler._most_rows is None:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    passes, progress = watch_steps(loaded, fail_once), Silent()
    progress.advance = steps.append
    sampled = loaded.converse(conversations(loaded), SAMPLING, progress)
    assert sampled.completions == expected.completions
    assert sampled.notes[0].startswith("Memory ran out")
    assert sum(steps) == COUNT * TURNS


def test_a_conversation_that_outgrows_the_context_is_refused(loaded, expected):
    with pytest.raises(InputError, match="reads at most 256 tokens"):
        loaded.converse(conversations(loaded, question=(7,) * 250), SAMPLING)
    opening = conversations(loaded).opening
    assert loaded.sample([opening], SAMPLING).completions == expected.completions[:1]
