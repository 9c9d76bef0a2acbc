import pytest
from made_up import check_named, document, edit, finish, page_text, signing_as

import prereg
from benchmarks import synthetic
from prereg.study.lock import read_lock

pytestmark = pytest.mark.usefixtures("quick")

DOI = "https://doi.org/10.17605/OSF.IO/ABCDE"


def test_a_doi_reaches_the_report_and_the_bundle_with_no_new_lock(own_study):
    before = read_lock(own_study / "lock")
    for spelling in ("10.17605/OSF.IO/ABCDE", "doi:10.17605/OSF.IO/ABCDE"):
        assert prereg.register(own_study, doi=spelling).url == DOI
    assert read_lock(own_study / "lock") == before
    assert page_text(own_study / "report" / "report.html").count(f"Registered at {DOI}") == 1
    verified = prereg.verify(prereg.bundle(own_study).path)
    assert verified.ok and DOI in check_named(verified, "registration").detail


def test_an_early_registration_outlasts_an_amendment_and_cannot_be_edited(tmp_path):
    synthetic.lock_study(tmp_path, document(sampling={"samples": 2}))
    registered = prereg.register(tmp_path, url="https://example.org/a?b=<i>")
    assert registered.pdf is None
    edit(tmp_path, lambda protocol: protocol.update(title="Another title"))
    prereg.amend(tmp_path, "A better title.")
    finish(tmp_path)
    shown = f"https://example.org/a?b=<i>, says the signer, who attached this to lock {registered.lock_id}"
    assert shown in page_text(tmp_path / "report" / "report.html")

    (record,) = tmp_path.glob("registrations/*/registration.json")
    record.write_text(record.read_text().replace("example.org", "example.com"))
    assert prereg.verify(tmp_path).status("registration") == "failed"


@pytest.mark.parametrize(
    "address",
    [
        {},
        {"doi": "10.1/x", "url": "https://example.org"},
        {"doi": "OSF.IO/ABCDE"},
        {"url": "javascript:alert(1)"},
        {"url": "https://name:password@example.org/"},
        {"url": "https://example.org/two words"},
    ],
)
def test_what_is_no_public_address_is_refused(first_study, address):
    with pytest.raises(prereg.InputError):
        prereg.register(first_study, **address)


def test_only_the_locks_key_can_register(own_study):
    with signing_as("stranger"), pytest.raises(prereg.InputError, match="Only the key"):
        prereg.register(own_study, doi=DOI)
