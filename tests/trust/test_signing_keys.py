import getpass
import multiprocessing
import socket
import subprocess

import pytest

from prereg.errors import InputError
from prereg.trust.keys import KEY_FILE, check_key_outside, load_signer, new_signer


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PREREG_HOME", str(tmp_path / "keys"))
    return tmp_path / "keys"


def test_the_first_use_makes_a_private_key_that_later_uses_find(home):
    assert load_signer().fingerprint == load_signer().fingerprint
    assert (home / KEY_FILE).stat().st_mode & 0o777 == 0o600


def test_openssl_reads_the_same_fingerprint_and_no_personal_name(home):
    signer = load_signer()
    command = ["openssl", "x509", "-in", home / "signer.crt", "-noout", "-fingerprint", "-sha256", "-text"]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert signer.fingerprint in text.replace(":", "").lower()
    assert "P-256" in text
    names = (signer.certificate.subject.rfc4514_string() + " " + text).replace("=", " ").split()
    assert getpass.getuser() not in names and socket.gethostname() not in names


def _first_use(barrier, results):
    barrier.wait()
    results.put(load_signer().fingerprint)


def test_processes_that_start_together_get_one_key(home):
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(3), context.Queue()
    workers = [context.Process(target=_first_use, args=(barrier, results)) for _ in range(3)]
    for worker in workers:
        worker.start()
    seen = {results.get(timeout=120) for _ in workers}
    for worker in workers:
        worker.join()
    assert seen == {load_signer().fingerprint}


@pytest.mark.parametrize(
    "damage",
    [
        lambda pem: b"",
        lambda pem: pem[:150],
        lambda pem: pem[:-100],
        lambda pem: pem[: pem.index(b"-----BEGIN CERT")] + new_signer().certificate_pem,
    ],
)
def test_a_damaged_key_is_reported_and_left_alone(home, damage):
    load_signer()
    damaged = damage((home / KEY_FILE).read_bytes())
    (home / KEY_FILE).write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        load_signer()
    assert (home / KEY_FILE).read_bytes() == damaged


def test_a_lost_key_is_replaced_only_once_the_user_removes_its_certificate(home):
    first = load_signer().fingerprint
    (home / KEY_FILE).unlink()
    with pytest.raises(InputError, match="missing"):
        load_signer()
    (home / "signer.crt").unlink()
    assert load_signer().fingerprint != first


def test_a_key_folder_that_cannot_be_made_names_the_variable(home):
    home.write_text("a file")
    with pytest.raises(InputError, match="PREREG_HOME"):
        load_signer()


def test_a_key_folder_inside_the_study_is_refused_also_through_a_link(home, tmp_path):
    study = tmp_path / "study"
    (study / "inner").mkdir(parents=True)
    check_key_outside(study)
    home.symlink_to(study / "inner")
    with pytest.raises(InputError, match="inside the study"):
        check_key_outside(study)
