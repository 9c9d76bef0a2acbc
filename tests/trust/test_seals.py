import subprocess

import pytest

from prereg.errors import CheckError
from prereg.trust import seals
from prereg.trust.hash_lists import parse_hashes
from prereg.trust.keys import new_signer
from prereg.trust.seals import SEAL_FILES, check_seal, is_sealed, seal_folder

NAMES = ["a.txt", "inner/b.txt"]


@pytest.fixture
def sealed(tmp_path, signer):
    folder = tmp_path / "run"
    (folder / "inner").mkdir(parents=True)
    for name in NAMES:
        (folder / name).write_text(name)
    seal_folder(folder, NAMES, signer)
    return folder


def test_openssl_and_sha256sum_accept_a_seal(sealed, signer):
    script = """openssl x509 -in signer.crt -pubkey -noout > ../key.pem
    openssl dgst -sha256 -verify ../key.pem -signature SHA256SUMS.sig SHA256SUMS
    sha256sum --strict -c SHA256SUMS"""
    subprocess.run(["sh", "-ec", script], cwd=sealed, check=True)
    assert check_seal(sealed) == signer.fingerprint


@pytest.mark.parametrize("name", [*NAMES, *SEAL_FILES])
def test_every_changed_byte_breaks_the_seal(sealed, name):
    original = (sealed / name).read_bytes()
    for position in range(len(original)):
        changed = bytearray(original)
        changed[position] ^= 1
        (sealed / name).write_bytes(changed)
        with pytest.raises(CheckError):
            check_seal(sealed)


def test_a_missing_or_linked_file_is_named(sealed, tmp_path):
    (sealed / "inner").rename(tmp_path / "elsewhere")
    with pytest.raises(CheckError, match=r"run/inner/b\.txt is missing"):
        check_seal(sealed)
    (sealed / "inner").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(CheckError, match="link"):
        check_seal(sealed)


@pytest.mark.parametrize("writes", range(3))
def test_a_stop_between_writes_leaves_a_folder_that_can_be_sealed_again(sealed, monkeypatch, writes):
    other, write, left = new_signer(), seals.write_atomic, iter(range(writes))

    def stopping(path, content):
        if next(left, None) is None:
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(seals, "write_atomic", stopping)
        seal_folder(sealed, NAMES, other)
    assert not is_sealed(sealed)
    seal_folder(sealed, NAMES, other)
    assert check_seal(sealed) == other.fingerprint


@pytest.mark.parametrize("name", ["../a", "/a", "a/../b", "a\\b", "C:a", ".a", "a//b", "a.", "a\x1b"])
def test_a_list_may_name_only_plain_paths(name):
    with pytest.raises(CheckError, match="plain relative path"):
        parse_hashes(f"{'0' * 64}  {name}\n".encode(), "list")
