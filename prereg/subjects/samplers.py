"""Every sampler that a lock may pin. Any change to prompts, vectors, doses or draws is a new entry."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SamplerVersion:
    number: int
    # Batches sized for the limit, with SHAKE-128 noise; or batches that refill, with Philox noise.
    draw: Literal["batches", "refilling"]
    # Whether a token with less than the median norm gets that much less of an injected vector.
    caps_injection: bool
    # Whether a fluent dose must also keep the tokens that the plain model is sure of.
    checks_sure_tokens: bool
    # Whether an adapter's tokenizer and template count, and a template that is only in chat_template.json.
    uses_every_pinned_file: bool
    # Whether `system` and `thinking` hold where a template ignores them, and no thought is read as an answer.
    enforces_choices: bool
    # Whether the truth probe reads a 16-bit model in float32, as the concept vectors do.
    probes_precisely: bool = False


SAMPLERS = {
    1: SamplerVersion(
        1,
        "batches",
        caps_injection=False,
        checks_sure_tokens=False,
        uses_every_pinned_file=False,
        enforces_choices=False,
    ),
    2: SamplerVersion(
        2,
        "refilling",
        caps_injection=True,
        checks_sure_tokens=True,
        uses_every_pinned_file=True,
        enforces_choices=True,
        probes_precisely=True,
    ),
}
