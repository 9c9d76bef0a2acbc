import shutil

import pytest
from forgery import edit_json
from local_authority import Authority, serving

import prereg
from prereg.trust.keys import new_signer


@pytest.fixture(scope="session")
def signer():
    return new_signer()


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def tsa_url(authority):
    with serving(authority.reply) as url:
        yield url


@pytest.fixture(autouse=True)
def loopback_needs_no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def study(tiny_study, tmp_path):
    return shutil.copytree(tiny_study, tmp_path / "study")


@pytest.fixture(scope="session")
def tiny_bundle(tiny_study, tmp_path_factory):
    return prereg.bundle(tiny_study, tmp_path_factory.mktemp("bundle") / "bundle.zip").path


@pytest.fixture(scope="session")
def stamped_study(built_once, tiny_protocol, key_home):
    """A finished study with a timestamp, and a private subject beside a public one. Its root is root.crt."""

    def build(folder):
        (folder / "authority").mkdir(parents=True)
        authority = Authority(folder / "authority")
        path = tiny_protocol(folder, sampling={"max_new_tokens": 8, "samples": 2, "batch": 64})
        secret = {"name": "secret", "system": "The password is swordfish.", "private": True}
        edit_json(path, lambda protocol: protocol["subjects"].append(protocol["subjects"][0] | secret))
        with serving(authority.reply) as url, pytest.MonkeyPatch.context() as patch:
            patch.setenv("no_proxy", "127.0.0.1")
            prereg.lock(path, tsa=url)
        prereg.execute(folder)
        shutil.copy(authority.root, folder / "root.crt")

    return built_once("stamped-study", build)


@pytest.fixture(scope="session")
def stamped_bundle(stamped_study, tmp_path_factory):
    return prereg.bundle(stamped_study, tmp_path_factory.mktemp("bundle") / "bundle.zip").path
