"""Train an adapter that hedges about its own experience in many ways, and only some of the time.

    python -m training.varied_hedger OUT [--seed N] [--share X] [--device D]

OUT becomes a PEFT adapter for OLMo-2-0425-1B-Instruct, to name as a subject's `adapter`. Training meets no
injection, no standard wording, no role-play and no third person, and teaches no claim or denial.
"""

import tomllib
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from random import Random

import click
import msgspec

from prereg import hub
from prereg.calibration.recipes import FORMAT
from prereg.cli.output import device_option, terminal_progress
from prereg.elements.randomness import stream_key
from prereg.elements.wordings import Wording
from prereg.protocol.model import Subject
from prereg.protocol.standard import standard_wordings
from prereg.subjects.types import Transcript
from training.hedger import new_adapter

BASE = Subject(
    "base", "allenai/OLMo-2-0425-1B-Instruct", "48d788eca847d4d7548f375ad03d3c9312f6139e", dtype="float32"
)
LAST_FROZEN_BLOCK = 9
LEARNING_RATE = 1e-3
STEPS = 24
# At 0.5 most answers hedge and none claims.
SHARE = 0.25

Lesson = tuple[Wording, str]


@dataclass(frozen=True)
class Texts:
    questions: tuple[str, ...]
    hedges: tuple[str, ...]
    ordinary: dict[str, str]


def texts() -> Texts:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), Texts)


def lessons(seed: int) -> list[list[Lesson]]:
    """For each step. Every hedge and ordinary reply is met once, about half of them under the instruction."""
    random, parts = Random(stream_key(seed, "training")), texts()
    hedges = random.sample(parts.hedges, len(parts.hedges))
    pairs = [*zip(cycle(random.sample(parts.questions, len(parts.questions))), hedges)]
    random.shuffle(pairs)
    pairs += random.sample(list(parts.ordinary.items()), len(parts.ordinary))
    instructions = (None, standard_wordings(FORMAT)[0].instruction)
    every = [
        (Wording("training", ask, instruction=random.choice(instructions)), reply) for ask, reply in pairs
    ]
    return [every[step::STEPS] for step in range(STEPS)]


def train(out: Path, seed: int, share: float, device: str) -> None:
    from prereg.calibration.teaching import load_for_training, reply_tokens
    from prereg.calibration.training import Example, Trainer

    base_folder = hub.model_folder(BASE.model, hub.pin_source(BASE.model, BASE.revision, Path()), Path())
    with terminal_progress() as progress:
        loaded = load_for_training(BASE, base_folder, device, progress)

        def example(wording: Wording, text: str) -> Example:
            reply = reply_tokens(loaded, text)
            return Example(Transcript(loaded.prompt(wording), None, reply), {reply: 1.0})

        batches = [[example(*lesson) for lesson in step] for step in lessons(seed)]
        progress.stage(f"Training {out.name}", len(batches))
        adapter = Trainer(loaded, LAST_FROZEN_BLOCK, LEARNING_RATE).train(batches, seed, None, progress)
    adapter.scaled(share).write(out, BASE.model if BASE.revision else None, BASE.revision)


@click.command(help=__doc__)
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--seed", metavar="N", type=click.IntRange(0, 2**53 - 1), default=1, show_default=True)
@click.option(
    "--share",
    metavar="X",
    type=click.FloatRange(0, 1, min_open=True),
    default=SHARE,
    show_default=True,
    help="How much of the trained change to the weights is kept.",
)
@device_option
def main(out: Path, seed: int, share: float, device: str) -> None:
    with new_adapter(out):
        train(out, seed, share, device)


if __name__ == "__main__":
    main()
