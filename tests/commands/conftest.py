import shutil

import pytest

import prereg


@pytest.fixture(scope="session")
def tiny_locked(built_once, tiny_study):
    """`tiny_study` as it was before its run."""
    return built_once(
        "tiny-locked",
        lambda to: shutil.copytree(tiny_study, to, ignore=shutil.ignore_patterns("run", "report")),
    )


@pytest.fixture
def locked(tiny_locked, tmp_path):
    return shutil.copytree(tiny_locked, tmp_path / "study")


@pytest.fixture
def finished(tiny_study, tmp_path):
    return shutil.copytree(tiny_study, tmp_path / "study")


@pytest.fixture(scope="session")
def assert_undisturbed(tiny_study):
    """The study verifies, and holds the answers and labels of a run that nothing disturbed."""

    def lines(folder, name):
        return sorted((folder / "run" / name).read_bytes().split(b"\n"))

    def check(folder):
        for name in ("answers.jsonl", "labels.jsonl"):
            assert lines(folder, name) == lines(tiny_study, name)
        assert prereg.verify(folder).failed == ()

    return check
