"""What the scorer is made of, and how a lock pins it."""

import json
from pathlib import Path

import msgspec

from prereg.judge.card import JudgeCard
from prereg.protocol.plan import ScorerPins, SourcePin

CARD = Path(__file__).with_name("card.json")
ADAPTER = CARD.with_name("adapter.safetensors")


def scorer_card() -> JudgeCard:
    return msgspec.convert(json.loads(CARD.read_bytes())["scorer"], JudgeCard)


def scorer_pins() -> ScorerPins:
    card = scorer_card()
    source = SourcePin(card.base_revision, card.base_files)
    return ScorerPins(card.version, card.base_model, source, card.adapter_sha256)
