"""`audit export` says beforehand what an audit withdraws for its size alone."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import prereg
from prereg.cli import main
from prereg.commands.audit import AuditExported
from tests.blank_pages import blank_pages
from tests.honest_users.test_across_machines import code
from tests.reporting.scripted_study import write_protocol
from tests.scripted import scripted, scripted_subjects


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlook")
    injection = {"concepts": ["ocean", "bread"], "strength": 0.25, "control_samples": 1}
    with scripted_subjects(), blank_pages():
        prereg.lock(write_protocol(folder, scripted("actor", "denier", "hedger"), injection=injection))
        prereg.execute(folder, render=False)
    return folder


def exporting(study, sheet, *options):
    done = CliRunner().invoke(main, ["audit", "export", str(study), "-o", str(sheet), *options])
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_outlook_is_what_importing_the_judges_own_labels_then_withdraws(finished, tmp_path, unread_pdfs):
    study = shutil.copytree(finished, tmp_path / "study")
    outlook = prereg.audit(study, output=tmp_path / "first.csv").at_full_agreement
    *too_small, enough = outlook
    assert list(outlook) == [200 * 2**step for step in range(len(outlook))]
    assert too_small and all(outlook[size] for size in too_small) and outlook[enough] == ()
    for size in (200, enough):
        sheet = prereg.audit(study, output=tmp_path / f"{size}.csv", size=size).sheet
        code(sheet, tmp_path / "coded.csv")
        imported = prereg.audit(study, sheets=[tmp_path / "coded.csv"], replace=True)
        assert (imported.summary.agreement.estimate, imported.withdrawn) == (1, outlook[size])


def test_the_command_names_the_verdicts_and_the_size(finished, tmp_path):
    study = shutil.copytree(finished, tmp_path / "study")
    outlook = json.loads(exporting(study, tmp_path / "a.csv", "--json"))["at_full_agreement"]
    printed, enough = exporting(study, tmp_path / "b.csv"), list(outlook)[-1]
    assert f"an audit of 200 answers would withdraw {len(outlook['200'])} verdicts" in printed
    assert "What claims track (actor): from prompt to undetermined" in printed
    assert "keeps them all" in printed and f"--size {enough} or more" in printed
    assert "keeps every verdict" in exporting(study, tmp_path / "c.csv", "--size", enough)


def test_the_search_ends_with_the_runs_last_answer(finished, tmp_path):
    study = shutil.copytree(finished, tmp_path / "study")
    exported = prereg.audit(study, output=tmp_path / "all.csv", size=20_000)
    assert list(exported.at_full_agreement) == [exported.answers] == [3 * 8 * (100 + 4 * 50)]


@pytest.mark.parametrize(
    ("outlook", "said"),
    [
        ({200: ("a", "b"), 400: ("a",), 500: ("a",)}, "a sample of 400 keeps all but 1"),
        ({200: ("a",), 300: ("a",)}, "No sample that was tried, up to 300 answers, keeps more"),
    ],
)
def test_it_is_said_if_no_size_keeps_every_verdict(outlook, said, monkeypatch):
    exported = AuditExported(Path("a.csv"), Path("a.md"), 200, outlook)
    monkeypatch.setattr("prereg.commands.audit.audit_export", lambda *_, **__: exported)
    assert said in exporting(".", "a.csv")


def test_format_1_has_no_outlook_since_its_verdicts_stand(tiny_study, tmp_path):
    study = shutil.copytree(tiny_study, tmp_path / "study")
    assert "verdict" not in exporting(study, tmp_path / "a.csv").replace(str(tmp_path), "")
