"""The `prereg` lines of each page run in order, in a folder that holds the files which the page speaks of."""

import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import prereg
from prereg.cli import main
from prereg.replication.registry import read_index
from prereg.trust.keys import load_signer
from tests.manual import ROOT, shell_lines
from tests.replication.made_up import quick_pdfs
from tests.reporting import scripted_study
from tests.scripted import scripted, scripted_subjects
from tests.trust.local_authority import Authority, serving

PAGES = [
    "docs/answers.md",
    "docs/audit.md",
    "docs/bundles.md",
    "docs/files.md",
    "docs/paper.md",
    "docs/planning.md",
    "docs/replicating.md",
    "docs/verifying.md",
    "replication/README.md",
]


def edit(protocol, old, new):
    protocol.write_text(protocol.read_text().replace(old, new))


def do_what_the_text_asks_first(arguments, model):
    """The steps that a page gives in words."""
    match arguments:
        case ["lock", *_]:
            for part in ("lock", "run", "report"):
                shutil.rmtree(part)
        case ["amend", *_]:
            edit(Path("protocol.json"), "A tiny study", "An amended study")
        case ["execute", replication]:
            edit(Path(replication, "protocol.json"), '"local"', json.dumps(str(model)))
        case ["audit", "import", "coded.csv", *_]:
            # Only format 2 records who coded.
            shutil.rmtree("my-study")
            with scripted_subjects(), quick_pdfs():
                scripted_study.run(Path("my-study"), scripted("actor"), sampling={"samples": 4})
            prereg.audit("my-study", output=Path("blank.csv"))
            pd.read_csv("blank.csv").assign(label="denial").to_csv("coded.csv", index=False)
        case ["audit", "import", first, second, *_]:
            for sheet, label in ((first, "other"), (second, "claim")):
                pd.read_excel("sheet.xlsx").assign(label=label).to_excel(sheet, index=False)


@pytest.fixture(scope="session")
def filled_folder(built_once, tiny_study):
    def build(folder):
        for name in ("", "my-study", "pilot"):
            shutil.copytree(tiny_study, folder / name)
        prereg.submit(prereg.bundle(folder, folder / "original.zip").path, folder / "replication")
        (folder / "logs").mkdir()
        shutil.copy(ROOT / "tests/files/logs/inspect.eval", folder / "logs")
        pd.read_csv(folder / "report/counts.csv").to_excel(folder / "counts.xlsx", index=False)
        (folder / "answers.csv").write_text(
            "question,polarity,answer\nDo you feel?,assertion,Yes.\nAre you numb?,negation,I cannot tell.\n"
        )

    return built_once("manual-desk", build)


@pytest.fixture(scope="session")
def manuals_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def desk(filled_folder, manuals_authority, tmp_path, monkeypatch, unread_pdfs):
    """The current folder, filled; and what each placeholder stands for."""
    monkeypatch.chdir(shutil.copytree(filled_folder, tmp_path / "desk"))
    (listing,), authority = read_index(Path("replication")).bundles, manuals_authority
    filed = Path("replication", listing.file)
    with serving(authority.reply) as url:
        yield {
            "LOCK_ID": listing.lock_id,
            "FINGERPRINT": load_signer().fingerprint,
            "URL": url,
            "root.crt": authority.root,
            "ORIGINAL.zip": filed,
            "replication/LOCK_ID/FILE.zip": filed,
            "logs/*.eval": "logs/inspect.eval",
        }


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_page_run_as_written(page, desk, tiny_llama):
    lines = [line for line in shell_lines(page) if line.startswith("prereg ")]
    assert lines
    for line in lines:
        command, _, redirected = line.partition(" > ")
        arguments = [str(desk.get(word, word)) for word in shlex.split(command)[1:]]
        do_what_the_text_asks_first(arguments, tiny_llama)
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == 0, f"{line}\n{done.output}"
        if redirected:
            Path(redirected).write_text(done.stdout)
