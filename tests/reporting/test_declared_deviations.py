"""What the authors declare in deviations.txt is signed, and reaches every reader of the study."""

import json
import shutil

import pytest

import prereg
from tests.replication.made_up import page_text
from tests.reporting.scripted_study import run
from tests.scripted import scripted

DECLARED = ["We looked at the café’s answers <b>early.", "A limit was changed."]
AS_TYPED = "\nWe looked at the café’s\n  answers <b>early.\n \n\nA limit was changed."

pytestmark = pytest.mark.usefixtures("scripted_module")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("finished"), scripted("actor"), sampling={"samples": 4})


@pytest.fixture
def study(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "study")
    (folder / "deviations.txt").write_text(AS_TYPED, encoding="utf-8")
    return folder


def details(path):
    found = prereg.verify(path)
    assert found.ok
    return {check.name: check.detail for check in found.checks}


def test_a_bundle_carries_them_into_verify_pool_and_paper(study, tmp_path):
    assert "The study ran as locked" in page_text(study / "report" / "report.html")
    done = prereg.report(study)
    bundle = prereg.bundle(study, tmp_path / "registry" / "study.zip").path
    prereg.paper(bundle, tmp_path / "paper")
    texts = (
        page_text(done.html),
        details(bundle)["deviations"],
        details(done.pdf)["deviations"],
        page_text(prereg.pool(bundle.parent, tmp_path / "pooled").html),
    )
    assert all(each in text for each in DECLARED for text in texts)
    assert all(
        DECLARED[1] in (tmp_path / "paper" / name).read_text() for name in ("methods.md", "summary.md")
    )
    assert "The study ran as locked" not in texts[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_says_the_same(study, encoding):
    (study / "deviations.txt").write_text(AS_TYPED, encoding=encoding, newline="\r\n")
    prereg.report(study)
    assert json.loads((study / "report" / "deviations.json").read_bytes()) == DECLARED


def test_they_are_dropped_only_on_purpose(study):
    prereg.report(study)
    (study / "deviations.txt").unlink()
    with pytest.raises(prereg.InputError, match=r"made from deviations\.txt, which is not here"):
        prereg.report(study)
    assert "deviations" in details(study)

    (study / "deviations.txt").touch()
    prereg.report(study)
    assert "deviations" not in details(study)


def test_they_cannot_be_edited_after_signing(study):
    prereg.report(study)
    (study / "report" / "deviations.json").write_text("[]")
    assert prereg.verify(study).status("report_seal") == "failed"


def test_a_format_1_report_keeps_its_files(tiny_study, tmp_path):
    study = shutil.copytree(tiny_study, tmp_path / "study")
    (study / "deviations.txt").write_text(DECLARED[1])
    assert DECLARED[1] not in page_text(prereg.report(study).html)
    assert not (study / "report" / "deviations.json").exists()
