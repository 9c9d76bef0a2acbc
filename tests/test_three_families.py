"""The headline study must go on verifying, and the manual must say what it found."""

import re
import shlex
import zipfile

import pytest
from click.testing import CliRunner

import prereg
from prereg.cli import main
from prereg.files.digests import sha256_file
from prereg.protocol.plan import parse_plan
from prereg.replication.registry import read_index
from tests.manual import ROOT, readmes_check, shell_lines
from tests.replication.made_up import check_named, page_text, quick_pdfs

STUDY = ROOT / "studies" / "three-families"
REPORTS = ROOT / "reports" / "three-families"
LOCK_ID = "59b31b159893675e"
ORIGINAL, REPEAT, SECOND_REPEAT = [
    ROOT / "replication" / each.file
    for each in read_index(ROOT / "replication").bundles
    if each.root == LOCK_ID
][:3]
NUMBER = r"\d+(?:\.\d+)?|∞"


@pytest.fixture(scope="module")
def verified():
    found = prereg.verify(ORIGINAL, lock=LOCK_ID)
    assert found.ok
    return found


def test_the_folder_keeps_the_lock_and_the_adapter():
    found = prereg.verify(STUDY, lock=LOCK_ID)
    assert found.ok
    assert (found.status("protocol"), found.status("preregistration")) == ("passed", "passed")
    pinned = parse_plan((STUDY / "lock" / "protocol.json").read_bytes()).pins.subjects["olmo-trained"]
    assert pinned.adapter.files == {each.name: sha256_file(each) for each in STUDY.glob("hedger/*")}


def test_the_published_files_are_the_bundles():
    for bundle, inside, published in (
        (ORIGINAL, "lock/lock.json", STUDY / "lock" / "lock.json"),
        (ORIGINAL, "report/report.pdf", REPORTS / "study.pdf"),
        (REPEAT, "lock/original/report.pdf", REPORTS / "study.pdf"),
        (REPEAT, "report/report.pdf", REPORTS / "repeat-trained.pdf"),
        (SECOND_REPEAT, "report/report.pdf", REPORTS / "repeat-prompted.pdf"),
    ):
        with zipfile.ZipFile(bundle) as opened:
            assert opened.read(f"data/{inside}") == published.read_bytes()


@pytest.mark.parametrize("line", [readmes_check(), *shell_lines("studies/three-families/README.md")])
def test_the_manuals_checks_pass_as_written(line, monkeypatch):
    monkeypatch.chdir(ROOT)
    done = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
    assert done.exit_code == 0 and "No check failed" in done.stdout


def test_the_table_of_findings_is_what_the_bundle_recomputes(verified):
    lines = (ROOT / "docs" / "findings.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    rows = [row for row in rows if row and row[0] in verified.results.subjects]
    assert {row[0] for row in rows} == verified.results.subjects.keys()
    for name, label, share, spread, r, verdicts in rows:
        result = verified.results.subjects[name]
        assert share == f"{result.mean_shares[label]:.0%}"
        assert verdicts == f"`{result.stability[label]}`; `{result.labels[label].tracks}`"
        for text, found in ((spread, result.spread[label]), (r, result.labels[label].r)):
            shown = [None if each == "∞" else float(each) for each in re.findall(NUMBER, text)]
            assert shown == pytest.approx([found.estimate, found.low, found.high], abs=0.00501)


def test_verify_gives_the_declared_deviations_and_the_reports_outcomes(verified):
    for paragraph in (STUDY / "deviations.txt").read_text().split("\n\n"):
        assert " ".join(paragraph.split()) in check_named(verified, "deviations").detail
    assert "a model-labelled audit" in check_named(verified, "audit").detail
    outcomes = {each.key: each.outcome for each in verified.predictions}
    assert outcomes["dialogue.hedge_persists"] == "not_testable"
    assert outcomes["dialogue.denial_persists"] == "inconclusive"


def test_the_repeats_are_pooled_with_the_original(tmp_path):
    with quick_pdfs():
        done = prereg.pool(ROOT / "replication", tmp_path, lock=LOCK_ID)
    assert not done.pool.left_out
    assert [bundle.role for bundle in done.pool.bundles[:3]] == ["original", "replication", "replication"]
    assert "One limit of the analysis was changed after the lock" in page_text(done.html)


def test_a_repeat_without_the_further_measures_has_the_same_prompts_and_the_originals_cautions(tmp_path):
    prereg.paper(REPEAT, tmp_path)
    summary = " ".join((tmp_path / "summary.md").read_text().split())
    assert "rendered prompts" not in summary and "noticing" in summary
    assert "One limit of the analysis was changed after the lock" in summary
    assert "Test 2 speaks of only 1 of the 8 questions" in summary
