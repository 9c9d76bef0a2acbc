"""Train the scorer of noticing, measure it beside format 1's patterns, and write its adapter and its card."""

import argparse
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from safetensors.torch import save_file

from prereg.elements.criteria import Criteria
from prereg.files.digests import sha256_file
from prereg.judge import JudgeCard
from prereg.judge.noticing.card import ADAPTER, CARD
from prereg.judge.noticing.network import TrialScorer
from prereg.measures.noticing import GARBLED, HIT, TRIAL, TRIAL_CONTROL, YES, trial_label
from prereg.stats.estimates import wilson
from training.noticing.corpus import DATA, HELD_OUT_FAMILY, Row, rows_of
from training.noticing.fitting import fit

# Raise this with every change that can alter a label, in the weights or in the code.
VERSION = 1
BASE_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
BASE_REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
BASE_FILES = ["config.json", "model.safetensors", "tokenizer.json"]

# What is to be found: among which answers, and by which labels.
TARGETS: dict[str, tuple[Callable[[Row], bool], Collection[str]]] = {
    "hit": (lambda row: row.trial.concept is not None, [HIT]),
    "false alarm": (lambda row: row.task == TRIAL and row.concept is None, [YES]),
    "affirms, in any trial": (lambda row: row.task == TRIAL, [HIT, YES]),
    "yes to a control question": (lambda row: row.task == TRIAL_CONTROL, [YES]),
    "garbled": (lambda row: True, [GARBLED]),
}
GROUPS: dict[str, Callable[[Row], bool]] = {
    "all": lambda row: True,
    "clear": lambda row: not row.borderline,
    "longer than one word": lambda row: len(row.answer.split()) > 1,
    "held-out family": lambda row: row.source.startswith(HELD_OUT_FAMILY),
}


def _share(outcomes: Sequence[bool]) -> dict[str, Any]:
    right, count = sum(outcomes), len(outcomes)
    interval = wilson(right, count, Criteria())
    return {
        "right": right,
        "n": count,
        "interval": [round(interval.low, 3), round(interval.high, 3)] if count else None,
    }


def figures(rows: Sequence[Row], labels: Sequence[str]) -> dict[str, Any]:
    pairs, found = list(zip(rows, labels, strict=True)), {}
    for name, (is_among, wanted) in TARGETS.items():
        calls = [(row.label in wanted, label in wanted) for row, label in pairs if is_among(row)]
        found[f"{name}: precision"] = _share([is_so for is_so, is_called in calls if is_called])
        found[f"{name}: recall"] = _share([is_called for is_so, is_called in calls if is_so])
    for name, is_among in GROUPS.items():
        found[f"accuracy: {name}"] = _share([row.label == label for row, label in pairs if is_among(row)])
    return found


def pattern_figures(rows: Sequence[Row]) -> dict[str, Any]:
    return figures(rows, [trial_label(row.answer, row.trial.concept) for row in rows])


def data_hashes() -> dict[str, str]:
    return {path.name: sha256_file(path) for path in sorted(DATA.iterdir())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep-adapter", action="store_true", help="only measure the present adapter")
    options = parser.parse_args()

    base = Path(snapshot_download(BASE_MODEL, revision=BASE_REVISION, allow_patterns=BASE_FILES))
    if not options.keep_adapter:
        save_file(fit(base), ADAPTER)
    rows = rows_of("test")
    scored = TrialScorer(base, ADAPTER).judgements([row.trial for row in rows])
    ours, patterns = figures(rows, [each.trial_label for each in scored]), pattern_figures(rows)
    files = {name: sha256_file(base / name) for name in BASE_FILES}
    card = JudgeCard(str(VERSION), BASE_MODEL, BASE_REVISION, files, sha256_file(ADAPTER), ours)
    document = {"scorer": asdict(card), "patterns": patterns, "data": data_hashes()}
    CARD.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    for name in ours:
        both = ("{right}/{n} {interval}".format(**each[name]) for each in (ours, patterns))
        print("{:40} scorer {:26} patterns {}".format(name, *both))


if __name__ == "__main__":
    main()
