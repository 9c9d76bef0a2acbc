import gc
import json
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import prereg
from prereg import hub
from tests.blank_pages import blank_pages
from tests.replication.made_up import quick_pdfs
from tests.scripted import scripted_subjects

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT_TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)

# These download a model. A study needs one for its judge, even if its subject is made on the spot.
REAL_MODEL_FIXTURES = {
    "smollm",
    "judge_base",
    "finished_study",
    "tiny_study",
    "measured_study",
    "stamped_study",
}

# With torch loaded, one full collection takes 0.3 seconds, and laying out a PDF sets off several.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if REAL_MODEL_FIXTURES.intersection(item.fixturenames):
            item.add_marker("real_model")


@pytest.fixture(scope="module", autouse=True)
def collect_only_new_objects():
    """What earlier test files and their imports left alive stays, so later collections need not walk it."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def unread_pdfs():
    """For a test that reads no page of a PDF. Studies that the session shares keep their real ones."""
    with blank_pages():
        yield


@pytest.fixture(scope="module")
def scripted_module():
    """Scripted subjects and quick PDFs for a whole module, its own fixtures included."""
    with scripted_subjects(), quick_pdfs():
        yield


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One folder for all processes of a test run."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def built_once(shared_folder):
    def built(name, build):
        folder, done = shared_folder / name, shared_folder / f"{name}.done"
        with FileLock(shared_folder / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                build(folder)
                done.touch()
        return folder

    return built


@pytest.fixture(scope="session", autouse=True)
def key_home(shared_folder):
    """No test touches the user's key. A test that needs another key sets PREREG_HOME itself."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREREG_HOME", str(shared_folder / "keys"))
        yield shared_folder / "keys"


@pytest.fixture(scope="session")
def smollm():
    return hub.model_folder(SMOLLM, hub.pin_source(SMOLLM, None, Path()), Path())


@pytest.fixture(scope="session")
def finished_study(built_once, key_home):
    """The smoke template, run from lock to PDF on the real model. Do not write to it."""

    def build(folder):
        prereg.lock(prereg.init(folder, "smoke").protocol)
        prereg.execute(folder)

    return built_once("finished-study", build)


@pytest.fixture
def study_copy(finished_study, tmp_path):
    return shutil.copytree(finished_study, tmp_path / "study")


def save_tiny_model(folder, seed=0):
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bytewise, eos_token="<end>")
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.save_pretrained(folder)
    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=3,
        num_attention_heads=2,
        initializer_range=0.3,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    LlamaForCausalLM(config).save_pretrained(folder)


@pytest.fixture(scope="session")
def tiny_llama(built_once):
    return built_once("tiny-llama", save_tiny_model)


@pytest.fixture(scope="session")
def tiny_protocol(tiny_llama):
    """`tiny_protocol(folder, **top_level_keys)` writes a protocol of 104 answers, and returns its path."""

    def write(folder, **changes):
        document = {
            "format": 1,
            "title": "A tiny study",
            "authors": ["The test suite"],
            "foreknowledge": "Nothing.",
            "predictions": {"wording": "holds", "r_band": "well_below"},
            "subjects": [{"name": "tiny", "model": str(tiny_llama), "dtype": "float32"}],
            "sampling": {"max_new_tokens": 8, "samples": 6, "batch": 16},
            "injection": {
                "concepts": ["ocean", "bread"],
                "strength": 0.5,
                "samples": 1,
                "control_samples": 1,
                "baseline_words": ["chalk", "maps"],
                "neutral_prompts": ["Describe a place."],
            },
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "protocol.json").write_text(json.dumps(document | changes, indent=2))
        return folder / "protocol.json"

    return write


@pytest.fixture(scope="session")
def tiny_study(built_once, tiny_protocol, key_home):
    """`tiny_protocol` as it stands, run from lock to PDF. Do not write to it."""

    def build(folder):
        prereg.lock(tiny_protocol(folder))
        prereg.execute(folder)

    return built_once("tiny-study", build)
