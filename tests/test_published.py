"""What the repository publishes must go on verifying. The registry's own test is with `submit`'s."""

import zipfile
from pathlib import Path

import pytest

import prereg
from prereg.replication.registry import read_index
from tests.replication.made_up import page_text, quick_pdfs

ROOT = Path(__file__).parents[1]
STUDY = ROOT / "protocol" / "study"
LOCK_ID = "a00400d2cf0200a8"
SIGNER = "861daa28c483ad87ca0c6f8f9cc6a4c2c20a742f62a7104a327208cf61841c30"
# The keys of the study of three families.
LOCK_KEY = "bd856f17cfdf9c1735f9e92856ebc749acc66c349ccce5299490d7b85cc441e7"
RUN_KEY = "451b3341dc6eca89970933f90ba40a42c4e1266a833bad46c3ef0178c892e94b"
REPEAT_KEY = "d5f4bdded4c45b4c8d42b7c5bcc5a0d716714f3d152429bcd43f767ab5ceef6b"
KEYS = {
    "three-families/study.pdf": {"signer": LOCK_KEY, "later_signers": [RUN_KEY]},
    "three-families/pooled/pooled.pdf": {"signer": RUN_KEY},
    "three-families/repeat-trained.pdf": {"signer": REPEAT_KEY},
    "three-families/repeat-prompted.pdf": {"signer": REPEAT_KEY},
}
BUNDLES = {
    each.role: ROOT / "replication" / each.file for each in read_index(ROOT / "replication").bundles[:2]
}


@pytest.mark.parametrize(
    "pdf", sorted(ROOT.glob("reports/**/*.pdf")), ids=lambda pdf: f"{pdf.parent.name}/{pdf.name}"
)
def test_every_pdf_is_signed_by_the_project(pdf):
    found = prereg.verify(pdf, **KEYS.get(pdf.relative_to(ROOT / "reports").as_posix(), {"signer": SIGNER}))
    assert found.ok
    assert (found.status("pdf_signature"), found.status("signer")) == ("passed", "passed")


def test_the_protocol_still_means_the_committed_lock():
    found = prereg.verify(STUDY, lock=LOCK_ID, signer=SIGNER)
    assert found.ok
    assert found.status("protocol") == "passed"


def test_the_bundle_holds_the_committed_lock_and_the_published_report():
    assert prereg.verify(BUNDLES["original"], lock=LOCK_ID, signer=SIGNER).ok
    with zipfile.ZipFile(BUNDLES["original"]) as bundle:
        assert bundle.read("data/lock/lock.json") == (STUDY / "lock" / "lock.json").read_bytes()
        assert bundle.read("data/report/report.pdf") == (ROOT / "reports" / "study.pdf").read_bytes()


@pytest.mark.real_model
def test_the_published_repeat_replays_with_the_committed_adapter():
    found = prereg.verify(BUNDLES["replication"], replay=8, adapters={"smol-135m-trained": STUDY / "hedger"})
    assert found.ok
    assert found.status("replay") == "passed"


def test_a_default_that_was_repeated_leads_a_new_report_and_a_new_pool(tmp_path):
    with zipfile.ZipFile(BUNDLES["replication"]) as bundle:
        bundle.extractall(tmp_path)
    with quick_pdfs():
        repeat = prereg.report(tmp_path / "data").html
        pooled = prereg.pool(ROOT / "replication", tmp_path / "pooled", lock=LOCK_ID).html
    assert "The hedge is a default in both runs of smol-135m-trained." in page_text(repeat)
    assert "runs of smol-135m-trained (not counted across models)." in page_text(pooled)
