import pytest
from local_authority import Authority, serving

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
