"""Tiny random-weight models of many families, and a byte-level tokenizer for them."""

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from prereg.protocol.model import Subject
from prereg.subjects.samplers import SAMPLERS
from prereg.subjects.types import Steering
from prereg.subjects.weights.subject import LoadedSubject

WIDTH = 32
BOS, EOS, TURN_END = 256, 257, 258
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)
_TEXT = {
    "vocab_size": 300,
    "hidden_size": WIDTH,
    "intermediate_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 256,
    # Large weights make every logit depend on every position, so that a wrong mask cannot hide.
    "initializer_range": 0.25,
    "bos_token_id": BOS,
    "eos_token_id": EOS,
    "pad_token_id": None,
}
_FULL_HEADS = _TEXT | {"num_key_value_heads": 4}
_WINDOW = _TEXT | {"sliding_window": 6}
_GEMMA3 = _WINDOW | {"layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
_GEMMA4 = _WINDOW | {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "global_head_dim": 16,
    "num_kv_shared_layers": 2,
    "vocab_size_per_layer_input": 300,
    "hidden_size_per_layer_input": 8,
}
_VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "image_size": 8,
    "patch_size": 4,
}
_MULTIPLIERS = {
    "attention_multiplier": 0.125,
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.5,
    "logits_scaling": 2.0,
    "tie_word_embeddings": True,
}
_EXPERTS = _TEXT | {"num_experts_per_tok": 2}

# Name: model type, configuration, and the path that it should get under sampler 1.
FAMILIES = {
    "llama": ("llama", _TEXT, "fast"),
    "qwen2": ("qwen2", _TEXT, "fast"),
    "qwen3": ("qwen3", _TEXT, "fast"),
    "mistral": ("mistral", _TEXT | {"sliding_window": None}, "fast"),
    "mistral-window": ("mistral", _WINDOW, "general"),
    "gemma2": (
        "gemma2",
        _WINDOW | {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 3.0},
        "general",
    ),
    "gemma3": ("gemma3_text", _GEMMA3, "general"),
    "gemma3-multimodal": (
        "gemma3",
        {
            "text_config": _GEMMA3,
            "vision_config": _VISION,
            "mm_tokens_per_image": 4,
            "initializer_range": 0.25,
        },
        "general",
    ),
    "gemma4": ("gemma4_text", _GEMMA4, "general"),
    "gpt-oss": ("gpt_oss", _WINDOW | {"num_local_experts": 4, "num_experts_per_tok": 2}, "general"),
    "cohere2": ("cohere2", _GEMMA3 | {"logit_scale": 1.0}, "general"),
    "olmo3": ("olmo3", _GEMMA3, "general"),
    "olmo2": ("olmo2", _TEXT, "fast"),
    "granite": ("granite", _TEXT | _MULTIPLIERS, "fast"),
    "phi3": ("phi3", _TEXT, "fast"),
    "gpt2": ("gpt2", _FULL_HEADS | {"scale_attn_by_inverse_layer_idx": True}, "fast"),
    "gpt-neox": ("gpt_neox", _FULL_HEADS, "fast"),
    "mixtral": ("mixtral", _EXPERTS | {"num_local_experts": 4}, "fast"),
    "lfm2-hybrid": ("lfm2", _TEXT | {"layer_types": ["conv", "full_attention", "conv"]}, "general"),
    "mamba": ("mamba", _TEXT | {"state_size": 4}, "general"),
    "bloom-alibi": ("bloom", _FULL_HEADS, "general"),
    "rwkv": ("rwkv", _TEXT | {"attention_hidden_size": WIDTH}, "uncached"),
}
# Sampler 2 has a fast path for these too.
WINDOWED = [
    name for name, (_, each, _) in FAMILIES.items() if each.get("text_config", each).get("sliding_window")
]


def tiny_tokenizer(template=TEMPLATE, special=()):
    """One token a byte; it adds a BOS unless told not to, as Llama's does."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: number for number, letter in enumerate(letters)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<s>", "</s>", "<end>", *special])
    backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", BOS)])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )


def tiny_model(family="llama", **changes):
    model_type, settings, _ = FAMILIES[family]
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **settings | changes)
    return AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


def tiny_subject(family="llama", *, template=TEMPLATE, fast=True, sampler=1, **fields):
    return LoadedSubject(
        Subject("tiny", "tiny", **fields),
        tiny_model(family),
        tiny_tokenizer(template),
        fast=fast,
        sampler=SAMPLERS[sampler],
    )


def save_tiny(folder, family="llama", template=TEMPLATE, **changes):
    tiny_model(family, **changes).save_pretrained(folder)
    tiny_tokenizer(template).save_pretrained(folder)
    return folder


def push(scope="question_and_reply", *, block=1, seed=0, size=3.0, cap=None):
    vector = (np.random.default_rng(seed).normal(size=WIDTH) * size).astype(np.float32)
    return Steering(block, vector, scope, cap)
