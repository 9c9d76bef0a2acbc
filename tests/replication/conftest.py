import shutil

import pytest
from made_up import document, finish, quick_pdfs, replicated

from benchmarks import synthetic


@pytest.fixture
def quick():
    with quick_pdfs():
        yield


@pytest.fixture(scope="session")
def first_study(built_once, key_home):
    """Two subjects that falsify the prediction, with bundle.zip. Do not write to it."""

    def build(folder):
        with quick_pdfs():
            synthetic.lock_study(folder, document())
            finish(folder)

    return built_once("first-study", build)


@pytest.fixture(scope="session")
def first_bundle(first_study):
    return first_study / "bundle.zip"


@pytest.fixture(scope="session")
def second_study(built_once, first_bundle):
    """A replication with the same rates, by the key `second-study`. Do not write to it."""

    def build(folder):
        with quick_pdfs():
            replicated(first_bundle, folder, seed=1, authors=["A replicator"])

    return built_once("second-study", build)


@pytest.fixture
def own_study(first_study, tmp_path):
    return shutil.copytree(first_study, tmp_path / "study")


@pytest.fixture
def own_replication(second_study, tmp_path):
    return shutil.copytree(second_study, tmp_path / "replication")
