"""Judge 2, which reads an answer without its question, and then only its leaning sentences with it."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from prereg.errors import RunError
from prereg.judge.encoder import Encoder, merged
from prereg.judge.interface import Exchange, Judge, Judgement, Scores
from prereg.judge.v2.network import head_logits, padded_length, sentence_features
from prereg.judge.v2.passages import Passage, PassageMaker
from prereg.judge.v2.precedence import OUTPUTS, against_polarity, judgement, leaning
from prereg.judge.v2.sentences import sentence_spans

# Fifty sentences that are each 1% a hedge must not add up to one, so each is pushed towards its first choice.
SHARPNESS = 2.0
# A processor with bfloat16 reads in it first. A label that it leaves less sure than this is read again in
# float32, so that every machine gives the same labels.
SURE_IN_16_BITS = 0.9
_CPU_BATCH_TOKENS = 1024
_ACCELERATOR_BATCH_TOKENS = 16384


def has_native_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class SentenceJudge(Judge):
    def __init__(self, base_folder: Path, adapter: Path, device: str = "cpu") -> None:
        self._adapter = {name: each.float() for name, each in load_file(adapter, device).items()}
        self._passages = PassageMaker(base_folder)
        self._encoder = Encoder(base_folder, partial(merged, self._adapter), device)
        self._batch_tokens = _CPU_BATCH_TOKENS if device == "cpu" else _ACCELERATOR_BATCH_TOKENS
        self.begins_in_16_bits = device == "cpu" and has_native_bfloat16()

    def scores(self, exchanges: Sequence[Exchange]) -> Scores:
        return np.array([each.scores for each in self.judgements(exchanges)]).reshape(-1, 4)

    def judgements(self, exchanges: Sequence[Exchange]) -> list[Judgement]:
        unsure = list(dict.fromkeys(exchanges))
        found: dict[Exchange, Judgement] = {}
        if self.begins_in_16_bits:
            with torch.autocast("cpu", torch.bfloat16):
                found = self._judge(unsure)
            unsure = [each for each in unsure if found[each].scores.max() < SURE_IN_16_BITS]
        found |= self._judge(unsure)
        return [found[exchange] for exchange in exchanges]

    def _judge(self, exchanges: Sequence[Exchange]) -> dict[Exchange, Judgement]:
        spans = {each.answer: sentence_spans(each.answer) for each in exchanges}
        sentences = {text: [text[start:stop] for start, stop in places] for text, places in spans.items()}
        passages = {text: self._passages.alone(each) for text, each in sentences.items()}
        read = self._read("alone", [passage for each in passages.values() for passage in each])
        alone = {
            text: np.concatenate([np.zeros((0, OUTPUTS)), *(read[passage] for passage in each)])
            for text, each in passages.items()
        }
        leaners = {
            each: {
                at: self._passages.with_question(each.question, sentences[each.answer][at])
                for at in np.flatnonzero(leaning(alone[each.answer]))
            }
            for each in exchanges
        }
        read = self._read("asked", [passage for each in leaners.values() for passage in each.values()])
        found = {}
        for exchange, leaner in leaners.items():
            asked = np.zeros_like(alone[exchange.answer])
            for at, passage in leaner.items():
                asked[at] = read[passage][0]
            replies = against_polarity(asked, exchange.negated)
            found[exchange] = judgement(spans[exchange.answer], alone[exchange.answer], replies)
        return found

    @torch.inference_mode()
    def _read(self, head: str, passages: Sequence[Passage]) -> dict[Passage, Scores]:
        """[sentences, OUTPUTS] for each passage."""
        found: dict[Passage, Scores] = {}
        for batch in self._batches(passages):
            try:
                features = sentence_features(self._encoder, self._adapter, batch)
            except torch.OutOfMemoryError as error:
                raise RunError("The judge ran out of memory. Free some, or use --device cpu.") from error
            logits: Tensor = head_logits(self._adapter, head, features).cpu().double()
            each = (SHARPNESS * logits).softmax(1).split([len(passage.sentences) for passage in batch])
            found |= zip(batch, (chances.numpy() for chances in each), strict=True)
        return found

    def _batches(self, passages: Sequence[Passage]) -> Iterator[list[Passage]]:
        batch: list[Passage] = []
        for passage in sorted(dict.fromkeys(passages), key=padded_length):
            if batch and (len(batch) + 1) * padded_length(passage) > self._batch_tokens:
                yield batch
                batch = []
            batch.append(passage)
        if batch:
            yield batch
