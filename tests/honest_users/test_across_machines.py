"""One study's whole life: finished in a clone under another key, audited by a model, replicated in part."""

import csv
import shutil
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

import prereg
from prereg.cli import main
from prereg.reporting.paper.exhibits import exhibits
from prereg.reporting.words import audits, doses
from prereg.study.audit_codes import Coder
from tests.honest_users.test_kept_in_git import cloned
from tests.replication.made_up import edit, quick_pdfs, signing_as
from tests.reporting.scripted_study import write_protocol
from tests.scripted import SENTENCES, scripted, scripted_subjects
from tests.trust.forgery import failed

MODEL = Coder("model", "<b>Coder 9")
STRENGTH = "At dose 0.25, the added pattern is 25% as large as the model’s own activations"


def text_of(path, part="body"):
    return " ".join(BeautifulSoup(path.read_text(), "html.parser").select_one(part).get_text().split())


def code(sheet, coded):
    """As a spreadsheet on Windows saves it."""
    with sheet.open(encoding="utf-8-sig") as blank, coded.open("w", encoding="cp1252", newline="") as filled:
        rows = csv.writer(filled)
        rows.writerow(["id", "label", "remarque à part"])
        for row in csv.DictReader(blank):
            rows.writerow([row["id"], *(key for key, text in SENTENCES.items() if text in row["answer"]), ""])


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    root, progress = tmp_path_factory.mktemp("life"), Mock()
    injection = {"concepts": ["ocean", "bread"], "strength": 0.25, "control_samples": 1}
    blank_figures = patch("prereg.reporting.paper.exhibits.write_pdf", lambda *_: b"")
    with scripted_subjects(), quick_pdfs(), blank_figures:
        protocol = write_protocol(root / "first", scripted("actor", "sensitive"), injection=injection)
        edit(root / "first", lambda each: each.update(sampling={"samples": 50}, dialogue={"samples": 4}))
        protocol.write_bytes(protocol.read_bytes().replace(b"The scripts", b"The caf\xe9"))
        locked = prereg.lock(protocol)
        prereg.execute(root / "first", only=["actor"])
        study = cloned(root / "first")
        with signing_as("second machine"):
            prereg.execute(study, render=False, progress=progress)
            prereg.audit(study, output=root / "sheet.csv", size=400)
            code(root / "sheet.csv", root / "coded.csv")
            audit = prereg.audit(study, sheets=[root / "coded.csv"], coded_by="model", model_name=MODEL.name)
            bundle = prereg.bundle(study, root / "registry" / "original.zip")
            again = prereg.replicate(bundle.path, root / "again", only=["actor"])
            edit(root / "again", lambda each: each.pop("dialogue"))
            prereg.amend(root / "again", "To save time.")
            prereg.execute(root / "again")
            prereg.bundle(root / "again", root / "registry" / "again.zip")
            pooled = prereg.pool(root / "registry", root / "pooled")
        yield SimpleNamespace(**locals())


def test_another_key_is_announced_and_can_be_expected_for_all_but_the_lock(life):
    first, later, path = life.locked.signer, life.bundle.signer, life.bundle.path
    assert f"Your key ({later}) did not sign lock" in life.progress.note.call_args.args[0]
    assert prereg.verify(path, signer=first, later_signers=[later]).ok
    assert "--later-signer" in failed(prereg.verify(path, signer=first))["signer"]
    swapped = prereg.verify(life.audit.pdf, signer=later, later_signers=[first])
    assert f"lock by {first}" in failed(swapped)["signer"]
    with pytest.raises(prereg.InputError, match="Give the lock's as --signer"):
        prereg.verify(path, later_signers=[later])


def test_the_key_that_finished_a_run_does_not_replicate_it_independently(life):
    assert not life.again.independent
    assert life.pooled.pool.bundles[1].notes[0].startswith("Not independent")


def test_a_models_audit_is_called_so_wherever_it_counts(life):
    assert life.audit.coded_by == life.pooled.pool.bundles[0].audited_by == (MODEL,)
    prereg.paper(life.bundle.path, life.root / "paper")
    texts = (
        text_of(life.audit.html, ".first-page"),
        text_of(life.pooled.html, ".first-page"),
        (life.root / "paper" / "methods.md").read_text(),
    )
    assert all("a model-labelled audit" in text and audits.NO_PERSON in text for text in texts)
    assert "1 model (<b>Coder 9) relabelled 400 answers" in texts[0]
    assert "a model-labelled audit" in CliRunner().invoke(main, ["verify", str(life.audit.pdf)]).stdout
    assert "| unstable; tracks the prompt |" in (life.root / "paper" / "summary.md").read_text()


def test_what_was_said_of_a_coder_survives_later_exports_and_imports(life, tmp_path):
    study = shutil.copytree(life.study, tmp_path / "study")
    prereg.audit(study, output=tmp_path / "more.csv", size=404)
    code(tmp_path / "more.csv", tmp_path / "longer.csv")
    (tmp_path / "short.csv").write_bytes(
        b"".join((life.root / "coded.csv").read_bytes().splitlines(True)[:9])
    )
    prereg.audit(study, sheets=[tmp_path / "longer.csv"])
    done = prereg.audit(study, sheets=[tmp_path / "short.csv"], coded_by="person")
    assert done.coded_by == (MODEL, Coder("person"))
    page = text_of(done.html, ".first-page")
    assert "a partly model-labelled audit, 1 person and 1 model" in page and audits.NO_PERSON not in page
    with pytest.raises(prereg.InputError, match="Add --coded-by model"):
        prereg.audit(study, sheets=[tmp_path / "short.csv"], model_name="Coder 9")


def test_an_assumed_encoding_is_in_the_results(life):
    for warnings in (life.locked.warnings, life.audit.warnings):
        assert sum("Windows-1252 was assumed" in each for each in warnings) == 1


def test_a_verdict_on_injection_names_its_dose_and_its_strength(life):
    pages = (life.audit.html, life.root / "again" / "report" / "report.html", life.pooled.html)
    original, again, pooled = (text_of(each, ".first-page") for each in pages)
    assert "Injection at dose 0.25 did less than rewording to move claims and denials in actor" in original
    assert all("track the prompt at dose 0.25" in each for each in (again, pooled))
    # The scripted gain is 3 nats.
    assert all(STRENGTH in each and "20 times as likely" in each for each in (original, again, pooled))


def test_a_dose_from_someone_elses_table_is_named_but_not_explained(life):
    (dose,) = life.pooled.pool.subjects[0].runs[0].result.injected
    foreign = [replace(dose, strength=8.0, typical_gain=None)]
    assert (doses.at(foreign), doses.strength(foreign)) == (" at dose 8", "")
    assert "over a million times" in doses.strength([replace(dose, typical_gain=1e9)])


def test_one_model_without_the_further_measures_still_votes(life):
    assert [[run.votes for run in each.runs] for each in life.pooled.pool.subjects] == [[True, True], [True]]
    page = text_of(life.root / "again" / "report" / "report.html", ".first-page")
    assert "Of the original’s 2 models, it leaves out sensitive" in page


def test_the_first_figure_has_each_models_shares_under_both_tests(life):
    figure = next(each for each in exhibits(life.audit.html.read_text()) if each.name == "figure-1")
    svg = BeautifulSoup(figure.files["figure-1.svg"], "html.parser")
    assert svg.select_one("svg > *")["fill"] == "#ffffff"

    def shares_beside(name, row):
        label = svg.find_all("text", string=name)[row]
        beside = svg.select(f'g > text[y="{label["y"]}"]')
        return [int(each.text) for each in beside if 0 < float(each["x"]) - float(label["x"]) < 130]

    # By their scripts: 75% and 20% under role-play; 15% hedges, and 70% under a concept.
    assert shares_beside("role-play", 0) == pytest.approx([75, 20], abs=8)
    assert max(shares_beside("nothing", 1)) == shares_beside("nothing", 1)[-1] == pytest.approx(70, abs=8)
    concept = svg.find_all("text", string=["“ocean”", "“bread”"])[1].text
    assert pytest.approx(70, abs=8) in shares_beside(concept, -1)[:2]
