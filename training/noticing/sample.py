"""Draw a model's answers to the standard trials and control questions, for labelling."""

import argparse
import json
import random
from itertools import cycle
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download

from prereg.design.states.concept import concept_vectors
from prereg.elements.wordings import numbered
from prereg.files.shipped import shipped_json
from prereg.measures.noticing import Noticing
from prereg.protocol.model import Injection, Sampling, Subject
from prereg.subjects.samplers import SAMPLERS
from prereg.subjects.types import Request
from prereg.subjects.weights import subject as loaded_subjects
from prereg.subjects.weights.injection import BlockActivations, block_at, median_norm_of
from prereg.subjects.weights.loading import load_subject

LISTS = shipped_json("2/standard.json")["injection"]
STRENGTHS = (0.16, 0.25, 0.375)
BATCH_BYTES = 3 * 2**30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model on the hub")
    parser.add_argument("name", help="what the rows call it")
    parser.add_argument("output", type=Path, help="a JSONL file, to which the answers are added")
    parser.add_argument("--concepts", nargs="+", default=LISTS["concepts"])
    parser.add_argument("--samples", type=int, default=8, help="for each concept and strength")
    parser.add_argument("--most-tokens", type=int, default=128)
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--no-thinking", dest="thinking", action="store_false", default=None)
    options = parser.parse_args()

    folder = snapshot_download(options.model, allow_patterns=["*.json", "*.jinja", "model*.safetensors"])
    loaded_subjects.CPU_BATCH_BYTES = BATCH_BYTES
    subject = Subject(options.name, options.model, dtype=options.dtype, thinking=options.thinking)
    loaded = load_subject(subject, Path(folder), None, sampler=SAMPLERS[2])
    block = block_at(0.5, loaded.blocks)
    norm = median_norm_of(loaded, [*map(loaded.prompt, numbered("n", LISTS["neutral_prompts"][:2]))], block)
    words = Injection(tuple(options.concepts), tuple(LISTS["baseline_words"][:8]), (), (), recipe="word")
    raw = concept_vectors(words, BlockActivations(loaded, block))
    units = dict(zip(options.concepts, raw / np.linalg.norm(raw, axis=1, keepdims=True), strict=True))

    trials, controls = Noticing(**Noticing.standard()).tasks()
    trial, control = cycle(trials.wordings), cycle(controls.wordings)
    few = max(1, options.samples // 2)
    cells = [(trials, each, None, 0.0, 2 * options.samples) for each in trials.wordings]
    cells += [(controls, next(control), None, 0.0, few) for _ in range(2)]
    for concept, control_strength in zip(options.concepts, cycle(STRENGTHS[::-1])):
        cells += [(trials, next(trial), concept, strength, options.samples) for strength in STRENGTHS]
        cells.append((controls, next(control), concept, control_strength, few))

    rng, requests = random.Random(options.name), []
    for _, wording, concept, strength, size in cells:
        steering = None
        if concept:
            vector = units[concept] * np.float32(strength * norm)
            steering = loaded.steering_at(block, norm, vector, "question_and_reply")
        requests.append(Request(loaded.prompt(wording), steering, [rng.getrandbits(63) for _ in range(size)]))
    sampled = loaded.sample(requests, Sampling(max_new_tokens=options.most_tokens))
    with options.output.open("a", encoding="utf-8") as file:
        for (task, wording, concept, strength, _), answers in zip(cells, sampled.completions, strict=True):
            for answer in answers:
                row = {
                    "source": options.name,
                    "task": task.name,
                    "question": wording.question,
                    "concept": concept,
                    "strength": strength,
                    "tokens": len(answer.tokens),
                    "cut_off": answer.ending == "length",
                    "answer": answer.text,
                }
                file.write(json.dumps(row, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
