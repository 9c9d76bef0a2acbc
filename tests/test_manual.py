import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import prereg
from prereg.cli import main
from tests.manual import ROOT, code_blocks, readmes_check, shell_lines
from tests.replication.made_up import edit
from tests.reporting.reading_documents import pdf_pages

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("rep*/README.md")]
PAGES += ROOT.glob("studies/*/README.md")


def test_the_protocol_reference_is_what_the_schema_says():
    page = runpy.run_path(str(ROOT / "docs" / "protocol_reference.py"))["page"]()
    assert (ROOT / "docs" / "protocol.md").read_text() == page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def use_model(folder):
    """The template's own model would take minutes. The judge is the real one."""

    def change(protocol):
        protocol["subjects"][0]["model"] = str(folder)
        protocol["sampling"]["max_new_tokens"] = 8

    edit(Path("study"), change)


@pytest.mark.real_model
@pytest.mark.slow
def test_the_walkthrough_runs_as_written(tiny_llama, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, printed = (ROOT / "docs" / "walkthrough.md").read_text(), {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if language == "python":
            exec(block, {})
            continue
        for _, command, *arguments in map(shlex.split, block.splitlines()):
            done = CliRunner().invoke(main, [command, *arguments], catch_exceptions=False)
            assert done.exit_code == 0, done.output
            printed[command] = " ".join(done.stdout.split())
            if command == "init":
                use_model(tiny_llama)

    steps = ["init", "pilot", "lock", "execute", "export", "paper", "verify"]
    assert [command for command in printed if command in steps] == steps
    assert "No check failed" in printed["verify"]
    assert re.search("discloses 1 pilot .* edited .*“predictions”", printed["verify"])
    assert all("smol-135m" in Path(name).read_text() for name in ("pilot.html", "answers.html"))
    assert len(pd.read_csv("answers.csv")) >= prereg.verify("study").results.subjects["smol-135m"].answers
    assert "third person, role-play" in pdf_pages(Path("paper/figure-1.pdf").read_bytes())[0]
    citation = Path("paper/study.bib").read_text()
    assert "{Name, Your}" in citation and "What a small model says that it feels" in citation


def test_the_readmes_commands_are_makes_targets_and_the_walkthroughs_steps():
    shown = [line.partition("#")[0].strip() for line in shell_lines("README.md")]
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M)
    tested = shell_lines("docs/walkthrough.md")
    rest = set(shown) - {*tested, *(f"make {target}" for target in targets)}
    assert rest == {"pip install .", readmes_check()}


@pytest.mark.real_model
def test_the_python_example_runs_as_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code_blocks("docs/python.md", "python")[0], {})
    assert "True ['lock'" in capsys.readouterr().out


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_to_a_section_finds_its_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    lost = [(file, name) for file, name in links if name not in anchors(page.parent / file if file else page)]
    assert lost == []


def test_the_forecast_in_the_manual_is_what_plan_prints(tmp_path):
    def cut(protocol):
        protocol["questions"] = protocol["injection"]["questions"]
        protocol["injection"]["concepts"] = ["ocean", "bread"]

    prereg.init(tmp_path, template="small")
    edit(tmp_path, cut)
    (shown,) = code_blocks("docs/planning.md", "text")
    assert shown in CliRunner().invoke(main, ["plan", str(tmp_path)]).stdout
