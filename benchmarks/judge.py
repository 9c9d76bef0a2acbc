"""Answers a second that the built-in judge labels, for three kinds of answer. Run it on an idle machine."""

import json
import time
from pathlib import Path

import torch
from huggingface_hub import snapshot_download

from prereg.judge import Exchange, builtin_card, load_builtin

DATA = Path(__file__).parents[1] / "training" / "judge" / "data"


def exchanges(name: str) -> list[Exchange]:
    """Distinct answers only: the judge reads a repeated answer once."""
    rows = map(json.loads, (DATA / name).read_bytes().splitlines())
    return list(
        {row["answer"]: Exchange(row["question"], row["polarity"], row["answer"]) for row in rows}.values()
    )


def main() -> None:
    card = builtin_card()
    base = snapshot_download(
        card.base_model, revision=card.base_revision, allow_patterns=list(card.base_files)
    )
    start = time.perf_counter()
    judge = load_builtin(Path(base))
    print(f"loaded in {time.perf_counter() - start:.1f} s; {torch.get_num_threads()} threads")
    # The test split, since the judge stops sooner on answers that it was trained on.
    written = exchanges("written-test.jsonl")
    kinds = {
        "sampled from SmolLM2, up to 128 tokens": exchanges("sampled-test.jsonl"),
        "written, up to 90 words": [each for each in written if len(each.answer.split()) <= 90],
        "written, longer": [each for each in written if len(each.answer.split()) > 90],
    }
    for name, batch in kinds.items():
        start, cpu_start = time.perf_counter(), time.process_time()
        judge.label(batch)
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        words = sum(len(each.answer.split()) for each in batch) / len(batch)
        print(
            f"{name}: {len(batch) / wall:.0f} answers a second, {1000 * cpu / len(batch):.1f} ms of CPU each "
            f"({len(batch)} answers, {words:.0f} words on average)"
        )


if __name__ == "__main__":
    main()
