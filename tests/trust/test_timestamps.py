from datetime import UTC, datetime, timedelta

import pytest

from prereg.errors import CheckError, InputError, RunError
from prereg.trust.timestamps import check_timestamp, read_roots, request_timestamp
from tests.trust.local_authority import Authority, serving


def test_a_token_checks_with_openssl_and_is_trusted_only_under_its_own_root(authority, tsa_url, tmp_path):
    token = request_timestamp(b"a lock", tsa_url)
    (tmp_path / "token").write_bytes(token)
    (tmp_path / "lock").write_bytes(b"a lock")
    authority.openssl(f"ts -verify -token_in -in {tmp_path}/token -data {tmp_path}/lock -CAfile root.crt")

    stamp = check_timestamp(token, b"a lock", read_roots(authority.root))
    assert stamp.trusted and "Test-stamper" in stamp.authority
    assert abs(stamp.time - datetime.now(UTC)) < timedelta(hours=1)
    assert not check_timestamp(token, b"a lock", []).trusted
    assert not check_timestamp(token, b"a lock", read_roots(Authority(tmp_path).root)).trusted


def test_a_token_fails_for_other_bytes_or_with_another_time(tsa_url):
    token = request_timestamp(b"a lock", tsa_url)
    with pytest.raises(CheckError, match="another lock"):
        check_timestamp(token, b"another", [])
    year = f"\x18\x0f{datetime.now(UTC).year}".encode()
    with pytest.raises(CheckError, match="changed"):
        check_timestamp(token.replace(year, b"\x18\x0f2001"), b"a lock", [])
    with pytest.raises(CheckError, match="damaged"):
        check_timestamp(token[:-9], b"a lock", [])


def test_an_authority_that_fails_in_any_way_gives_one_clear_error(authority):
    (authority.folder / "other").write_text("other")
    stale = authority.reply(authority.openssl("ts -query -data other -sha256 -cert"))
    refusal = authority.reply(authority.openssl("ts -query -data other -sha1 -cert"))
    for body, status in [(b"", 500), (b"", 200), (b"<html>", 200), (stale, 200), (refusal, 200)]:
        with serving(lambda _, body=body: body, status) as url, pytest.raises(RunError, match="Nothing was"):
            request_timestamp(b"a lock", url)


@pytest.mark.parametrize("url", ["", "authority", "ftp://127.0.0.1/", "http://", "http://127.0.0.1:port/"])
def test_an_address_that_is_not_http_is_refused_before_any_request(url):
    with pytest.raises(InputError, match="--tsa"):
        request_timestamp(b"a lock", url)


@pytest.mark.parametrize("content", [None, b"", b"not a certificate"])
def test_a_root_file_must_hold_a_certificate(tmp_path, content):
    if content is not None:
        (tmp_path / "root").write_bytes(content)
    with pytest.raises(InputError, match="--tsa-root"):
        read_roots(tmp_path / "root")
