"""Co-authors' signatures on a lock, from their own machine to a stranger's check."""

import base64
import json
import shutil
import subprocess

import pytest
from click.testing import CliRunner

import prereg
from prereg import cosign
from prereg.cli import main
from prereg.files.typed_json import write_typed
from prereg.study.lock import read_lock
from prereg.trust.cosignatures import make_cosignature
from prereg.trust.keys import load_signer, new_signer
from tests.replication.made_up import check_named, edit, page_text, reseal, signing_as
from tests.reporting.scripted_study import write_protocol
from tests.scripted import scripted

SECOND, THIRD = "Second Äuthor <b>", "Third Author"
DATE = "2026-01-01T00:00:00Z"

pytestmark = pytest.mark.usefixtures("scripted_module")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    authors = ["First Author", SECOND, THIRD]
    prereg.lock(write_protocol(folder, scripted("actor"), authors=authors, sampling={"samples": 5}))
    prereg.execute(folder)
    return folder


@pytest.fixture(scope="module")
def sent(finished, tmp_path_factory):
    """The file and the key of a co-author who was sent the lock's folder alone."""
    folder = tmp_path_factory.mktemp("co-author")
    shutil.copytree(finished / "lock", folder / "lock")
    with signing_as("second") as key:
        return cosign(folder, author="Second A\u0308uthor <b>").files[0], key


@pytest.fixture(scope="module")
def cosigned(finished, sent, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("cosigned") / "study")
    return folder, cosign(folder, add=[sent[0]])


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_lock_stays_as_it_is(finished, cosigned):
    assert contents(cosigned[0] / "lock") == contents(finished / "lock")


def test_a_signature_travels_in_the_bundle_and_in_both_pdfs(cosigned, sent, tmp_path):
    folder, done = cosigned
    for path in (folder, prereg.bundle(folder, tmp_path / "b.zip").path, done.pdf, done.preregistration):
        found = prereg.verify(path, cosigners=[sent[1]], signer=load_signer().fingerprint)
        assert (found.ok, found.cosigners) == (True, {sent[1]: SECOND})
        assert any(each.startswith("Who co-signed, or when") for each in found.not_proven)


def test_the_documents_name_the_signer_and_say_what_is_not_shown(cosigned, sent):
    folder, done = cosigned
    report, copy = (
        page_text(folder / "report" / "report.html"),
        done.preregistration.with_suffix(".md").read_text(),
    )
    assert f"Co-signed under the name {SECOND} (key {sent[1][:16]})" in report
    assert sent[1] in report and sent[1] in copy and "<b>" not in copy.replace("\\<", "")
    assert all("does not show who holds the key" in text for text in (report, " ".join(copy.split())))


def test_a_signature_that_was_left_out_fails_only_for_who_expects_it(finished, sent):
    assert prereg.verify(finished).status("cosignatures") is None
    shown = CliRunner().invoke(main, ["verify", str(finished), "--cosigner", sent[1]])
    assert shown.exit_code == 1
    assert "no sound co-signature" in shown.stdout


def test_openssl_checks_it_as_the_manual_says(sent, tmp_path):
    found = json.loads(sent[0].read_text())
    statement = "prereg co-signature 1\nlock: {lock}\nauthor: {author}\nsigned: {signed}\n".format(**found)
    (tmp_path / "statement").write_bytes(statement.encode())
    (tmp_path / "signature").write_bytes(base64.b64decode(found["signature"]))
    (tmp_path / "signer.crt").write_text(found["certificate"])
    script = "openssl x509 -in signer.crt -pubkey -noout > key"
    script += " && openssl dgst -sha256 -verify key -signature signature statement"
    assert subprocess.check_output(script, shell=True, cwd=tmp_path) == b"Verified OK\n"


@pytest.mark.parametrize(
    ("key", "value"),
    [("author", THIRD), ("signed", DATE), ("lock", "0" * 64), ("signer", "0" * 64), ("version", 2)],
)
def test_a_changed_field_fails_even_in_a_resealed_report(cosigned, tmp_path, key, value):
    folder = shutil.copytree(cosigned[0], tmp_path / "study", ignore=shutil.ignore_patterns("cosignatures"))
    path = folder / "report" / "cosignatures.json"
    path.write_text(json.dumps([json.loads(path.read_text())[0] | {key: value}]))
    reseal(folder / "report")
    found = prereg.verify(folder)
    assert (found.status("cosignatures"), found.cosigners) == ("failed", {})


def test_sound_signatures_that_prove_nothing_are_refused(study, tmp_path):
    lock, key = read_lock(study / "lock").sha256, new_signer()
    cases = {
        "is not an author": [(lock, "A Stranger", key)],
        "is not this study's": [("0" * 64, THIRD, key)],
        "the one that signed lock": [(lock, THIRD, load_signer())],
        "One key signs for both": [(lock, SECOND, key), (lock, THIRD, key)],
    }
    for message, signatures in cases.items():
        files = [tmp_path / f"{number}.json" for number in range(len(signatures))]
        for path, (sha256, author, signer) in zip(files, signatures, strict=True):
            write_typed(path, make_cosignature(sha256, author, DATE, signer))
        with pytest.raises(prereg.InputError, match=message):
            cosign(study, add=files)
        assert not (study / "cosignatures").exists()
    shutil.copytree(tmp_path, study / "cosignatures", ignore=shutil.ignore_patterns("study"))
    assert "One key signs for both" in check_named(prereg.verify(study), "cosignatures").detail


@pytest.mark.parametrize(
    "arguments",
    [{}, {"author": THIRD, "add": ["a.json"]}, {"add": ["gone.json"]}, {"add": ["protocol.json"]}],
)
def test_bad_usage_is_bad_input(study, monkeypatch, arguments):
    monkeypatch.chdir(study)
    with pytest.raises(prereg.InputError):
        cosign(**arguments)


def test_a_file_that_a_mail_program_saved_anew_is_added_once(study, sent, tmp_path):
    saved = tmp_path / "signature (1).txt"
    saved.write_bytes(sent[0].read_text().replace("\n", "\r\n").encode("utf-16"))
    assert cosign(study, add=[saved, sent[0]]).cosigners == {sent[1]: SECOND}
    assert len(list(study.glob("cosignatures/*.json"))) == 1


def test_a_co_author_leaves_the_report_alone_and_bundle_asks_for_a_new_one(study):
    before = contents(study / "report")
    with signing_as("third"):
        assert cosign(study, author=THIRD).pdf is None
    assert contents(study / "report") == before
    with pytest.raises(prereg.InputError, match="lacks the co-signature of 'Third Author'"):
        prereg.bundle(study)


def test_an_amendment_is_not_signed_by_those_who_signed_before_it(cosigned, sent, tmp_path):
    folder = shutil.copytree(cosigned[0], tmp_path / "study")
    edit(folder, lambda protocol: protocol.update(title="Another title"))
    prereg.amend(folder, reason="A typo.")
    done = prereg.execute(folder)
    found = prereg.verify(prereg.bundle(folder).path, cosigners=[sent[1]])
    assert [check.name for check in found.failed] == ["cosigner"]
    assert "signed the earlier lock" in check_named(found, "cosignatures").detail
    assert "Co-signed before an amendment, and not since" in page_text(folder / "report" / "report.html")
    alone = prereg.verify(done.pdf)
    assert (alone.ok, alone.cosigners) == (True, {})


@pytest.mark.slow
def test_a_pool_says_that_a_co_authors_replication_is_not_independent(cosigned, tmp_path):
    original = prereg.bundle(cosigned[0], tmp_path / "original.zip").path
    (tmp_path / "registry").mkdir()
    prereg.submit(original, tmp_path / "registry")
    with signing_as("second"):
        prereg.replicate(original, tmp_path / "again")
        prereg.execute(tmp_path / "again")
        prereg.submit(prereg.bundle(tmp_path / "again").path, tmp_path / "registry")
    first, second = prereg.pool(tmp_path / "registry", tmp_path / "pooled").pool.bundles
    assert (first.notes, second.notes) == ((), (f"Not independent: its key co-signed {first.file}.",))
