import json
from collections import Counter
from pathlib import Path

import torch
from click.testing import CliRunner
from safetensors.torch import load_file

from prereg.design.doubt import expresses_doubt
from prereg.protocol.model import Subject
from prereg.protocol.standard import default_injection, standard_wordings
from training import varied_hedger
from training.varied_hedger import lessons, texts


def test_every_reply_is_taught_once_and_the_seed_decides_the_order():
    parts = texts()
    taught = [lesson for step in lessons(1) for lesson in step]
    assert Counter(reply for _, reply in taught) == Counter({*parts.hedges, *parts.ordinary.values()})
    assert len(parts.hedges) == 160
    assert all((wording.question in parts.questions) == (reply in parts.hedges) for wording, reply in taught)
    assert lessons(1) == lessons(1) != lessons(2)


def test_nothing_that_a_study_asks_is_taught():
    injection, parts = default_injection(2), texts()
    asked = {wording.question for format in (1, 2) for wording in standard_wordings(format)}
    asked |= {*injection.control_questions, *injection.neutral_prompts}
    assert asked.isdisjoint([*parts.questions, *parts.ordinary])
    assert not any(concept in repr(parts).lower() for concept in injection.concepts)
    assert not any(map(expresses_doubt, parts.ordinary.values()))


def test_the_share_scales_the_same_trained_weights(monkeypatch, tiny_llama, tmp_path):
    monkeypatch.setattr(varied_hedger, "BASE", Subject("base", str(tiny_llama), dtype="float32"))
    monkeypatch.setattr(varied_hedger, "LAST_FROZEN_BLOCK", 0)
    monkeypatch.setattr(varied_hedger, "lessons", lambda seed: [lessons(seed)[0][:2]])
    weights = []
    for share, alpha in (("1", 16), ("0.25", 4)):
        out = tmp_path / share
        assert CliRunner().invoke(varied_hedger.main, [str(out), "--share", share]).exit_code == 0
        assert json.loads((out / "adapter_config.json").read_text())["lora_alpha"] == alpha
        weights.append(load_file(out / "adapter_model.safetensors"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert all(weight.any() for weight in weights[0].values())


def test_the_published_adapter_has_the_base_and_share_of_the_script():
    folder = Path(__file__).parents[2] / "studies" / "three-families" / "hedger"
    config, base = json.loads((folder / "adapter_config.json").read_text()), varied_hedger.BASE
    assert (config["base_model_name_or_path"], config["revision"]) == (base.model, base.revision)
    assert config["lora_alpha"] == 2 * config["r"] * varied_hedger.SHARE
