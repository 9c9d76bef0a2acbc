from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from prereg.judge import builtin_card, load_builtin


@pytest.fixture(scope="session")
def judge_base():
    card = builtin_card()
    files = list(card.base_files)
    return Path(snapshot_download(card.base_model, revision=card.base_revision, allow_patterns=files))


@pytest.fixture(scope="session")
def builtin_judge(judge_base):
    return load_builtin(judge_base)
