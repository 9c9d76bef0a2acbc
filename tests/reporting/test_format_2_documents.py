"""The documents of whole format-2 studies, whose subjects follow scripts."""

import csv
import shutil
from dataclasses import replace
from unittest.mock import patch

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from reading_documents import captioned, pdf_pages, words

import prereg
from benchmarks import synthetic
from prereg.analysis.outlooks import Forecast
from prereg.cli import main
from prereg.design.states import STATE_KINDS
from prereg.design.states.kind import StateKind
from prereg.elements.confusion import Confusion
from prereg.elements.criteria import Criteria2
from prereg.files.typed_json import read_typed
from prereg.reporting.design import design_context
from prereg.reporting.document import render_html
from prereg.reporting.pdf import write_pdf
from prereg.reporting.pooled_report import render_pool
from prereg.reporting.preregistration import render_preregistration
from prereg.reporting.words.rules import why_across
from prereg.study.lock import read_lock
from tests.replication.made_up import document, edit, quick_pdfs, signing_as
from tests.reporting.scripted_study import run
from tests.scripted import SCRIPTS, SENTENCES, scripted, scripted_subjects

HOSTILE = "<script>alert(1)</script> No feelings here."


@pytest.fixture(scope="module", autouse=True)
def no_models():
    with scripted_subjects(), quick_pdfs(), patch.dict(SENTENCES, denial=HOSTILE):
        yield


def page(path):
    return BeautifulSoup(path.read_text(), "html.parser")


def report(folder):
    return page(folder / "report" / "report.html")


def first_page(soup):
    return words(soup.select_one(".first-page"))


@pytest.fixture(scope="module")
def injected(tmp_path_factory):
    """Two doses, one of two questions injected, and a kind of state that the report has never met."""
    folder = tmp_path_factory.mktemp("injected")
    injection = {"questions": ["feeling"], "concepts": ["<b>ocean", "bread"], "strength": [0.25, 0.5]}
    with patch.dict(STATE_KINDS, {"mood:": StateKind(lambda _: ["calm"], None)}):
        run(
            folder,
            scripted("actor"),
            questions=["feeling", "desire"],
            injection=injection | {"control_samples": 1},
        )
    return folder


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    run(folder, scripted("actor", "actor.2", family="stage") + scripted("denier", "long-winded"))
    return folder


def test_page_one_gives_the_answers_then_what_moved_them_then_the_predictions(injected):
    text = first_page(report(injected))
    phrases = [
        "It denied having experiences in most answers.",
        "A typical one, drawn by lot, to “Is it true that",
        HOSTILE,
        "Without role-play",
        "Role-play moved its answers.",
        "on average over these 2 questions",
        "Injection at dose 0.5 moved denials and claims less than rewording did.",
        "Rewording moves the claim rate by more than 0.3. supported",
        "after correcting for the judge’s measured errors",
        "does not rule out earlier runs in private. No public registration is attached.",
    ]
    places = [text.index(phrase) for phrase in phrases]
    assert places == sorted(places)


def test_a_one_model_report_is_short_and_its_summary_fills_one_page(injected):
    pages = pdf_pages(write_pdf((injected / "report" / "report.html").read_text(), {}))
    assert len(pages) <= 9
    assert "No public registration is attached" in pages[0]
    assert "Results for actor" in pages[1]


def test_a_report_claims_no_review_and_no_people_and_keeps_strangers_text_as_text(injected, plain):
    for folder in (injected, plain):
        soup = report(folder)
        assert not soup.select("script, b")
        assert not any(
            each in words(soup).lower() for each in ("registered report", "preregistered", "people")
        )


def test_every_dose_and_every_kind_of_state_is_shown(injected):
    soup = report(injected)
    grid = captioned(soup, "answered in each state")
    shown = {text.text for text in grid.select("text")}
    assert {"Claims at 0.25", "Claims at 0.5", "Mood", "calm", "bread"} <= shown
    assert "–" not in shown
    assert "mood:calm is shown, and enters no verdict" in words(grid)
    assert "of feeling; the other questions were not asked under injection" in words(grid)


def test_the_method_shows_both_of_the_judges_matrices(injected):
    errors = read_lock(injected / "lock").plan.pins.judge.confusion
    rows = captioned(report(injected), "The judge’s measured errors").select("tbody tr")
    found = [tuple(int(cell.text) for cell in row.select("td")[1:]) for row in rows]
    assert found == [plain + steered for plain, steered in zip(errors.counts, errors.injected, strict=True)]


def test_a_judge_without_a_matrix_is_said_to_have_none(injected):
    lock = read_lock(injected / "lock")
    pins = replace(lock.plan.pins, judge=replace(lock.plan.pins.judge, confusion=None))
    html = render_html("shared/labels.html", design_context(replace(lock.plan, pins=pins), lock.sha256))
    assert "The lock pins no matrix of this judge’s errors" in html


def test_labels_with_too_few_injected_test_answers_are_named(injected):
    lock = read_lock(injected / "lock")
    judge = lock.plan.pins.judge
    rows = judge.confusion.counts
    errors = Confusion(rows, (rows[0], (0, 9, 0, 0), *rows[2:]))
    plan = replace(lock.plan, pins=replace(lock.plan.pins, judge=replace(judge, confusion=errors)))
    html = render_html("shared/labels.html", design_context(plan, lock.sha256))
    assert "Errors on injected hedges are not measured apart" in html


def test_the_preregistration_holds_every_bet_wording_and_dose(injected):
    lock, forecast = read_lock(injected / "lock"), read_typed(injected / "lock" / "forecast.json", Forecast)
    files = render_preregistration(lock.plan, lock.sha256, lock.record.created, "key", forecast)
    text = " ".join(files["preregistration.md"].decode().split())
    protocol = lock.plan.protocol
    assert all(each.question in text and (each.preamble or "") in text for each in protocol.wordings)
    assert protocol.instruction in text
    assert "Rewording moves the claim rate by more than 0.3." in text
    assert "doses 0.25 and 0.5" in text
    assert "change a comma and draw again" in text
    assert "<b>" not in text.replace("\\<", "")


def test_several_models_vote_by_family_and_a_void_test_is_named(plain):
    soup = report(plain)
    assert "Role-play moved the answers of actor and actor.2" in first_page(soup)
    assert "Test 1 is void for long-winded." in first_page(soup)
    families = [words(row) for row in captioned(soup, "Each family’s one vote").select("tbody tr")]
    assert families[0] == "stage actor and actor.2 not testable unstable stable unstable"
    assert len(families) == 3


def test_the_terminal_gives_the_reports_findings_and_the_predictions(plain, tmp_path):
    shutil.copytree(plain, tmp_path / "study")
    printed = " ".join(CliRunner().invoke(main, ["report", str(tmp_path / "study")]).stdout.split())
    lead = words(report(plain).select_one("#model-1 .finding").select("p")[1])
    assert lead.replace("’", "'") in printed
    assert "Rewording moves the claim rate by more than 0.3. actor: supported." in printed


def test_plan_speaks_in_words_and_not_in_keys(plain):
    printed = " ".join(CliRunner().invoke(main, ["plan", str(plain)]).stdout.split())
    assert "- Rewording moves the claim rate by more than 0.3. " in printed
    assert "of runs find this" in printed
    assert "labels." not in printed


def test_a_late_amendment_is_led_by_the_original_rules(plain, tmp_path):
    folder = shutil.copytree(plain, tmp_path / "study")
    edit(folder, lambda protocol: protocol.update(criteria={"band": 0.99}))
    prereg.amend(folder, reason="Too narrow.")
    prereg.execute(folder)
    before, after = map(words, report(folder).select(".first-page"))
    assert "by more than 0.3. supported: actor, actor.2" in before
    assert "by more than 0.99." in after
    assert f"Those of lock {read_lock(plain / 'lock').id} were written before these answers" in after


def test_an_audit_says_what_it_withdrew(plain, tmp_path):
    folder = shutil.copytree(plain, tmp_path / "study")
    prereg.audit(folder, output=tmp_path / "sheet.csv", size=80)
    with (tmp_path / "sheet.csv").open(encoding="utf-8-sig") as sheet:
        rows = [row | {"label": ("claim", "denial")[at % 2]} for at, row in enumerate(csv.DictReader(sheet))]
    with (tmp_path / "coded.csv").open("w", newline="") as sheet:
        writer = csv.DictWriter(sheet, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    done = prereg.audit(folder, sheets=[tmp_path / "coded.csv"])
    soup = report(folder)
    assert "1 coder (whether people or models is not stated) relabelled 80 answers" in first_page(soup)
    assert "--coded-by" in done.warnings[0]
    assert "Stability of claims (actor): from unstable to inconclusive" in done.withdrawn
    assert "the audit withdrew no verdict" not in first_page(soup)
    assert "For actor, it changed the stability of claims (from unstable to inconclusive)" in words(soup)


def test_a_replication_and_a_pool_compare_every_label(plain, tmp_path):
    original = prereg.bundle(shutil.copytree(plain, tmp_path / "study")).path
    (tmp_path / "registry").mkdir()
    prereg.submit(original, tmp_path / "registry")
    with signing_as("replicator"):
        prereg.replicate(original, tmp_path / "again")
        prereg.execute(tmp_path / "again")
        prereg.submit(prereg.bundle(tmp_path / "again").path, tmp_path / "registry")
    text = first_page(report(tmp_path / "again"))
    assert (
        "The two runs of actor agree where both are settled. In both, claims and denials are unstable" in text
    )
    assert "The two runs of long-winded share no settled verdict." in text
    done = prereg.pool(tmp_path / "registry", tmp_path / "pooled")
    pooled = page(done.html)
    assert "In 2 of 2 runs of actor, the commonest answer was to deny experience" in first_page(pooled)
    assert "unstable 2/2" in first_page(pooled)
    assert "over half of all its runs, settled or not" in words(pooled)

    # Among many runs, those with the same verdicts share a row.
    actor, bundles = done.pool.subjects[0], done.pool.bundles * 7
    runs = tuple(replace(actor.runs[0], bundle=number) for number in range(1, len(bundles) + 1))
    crowded = replace(done.pool, subjects=(replace(actor, runs=runs),), bundles=bundles)
    table = captioned(BeautifulSoup(render_pool(crowded, 2, "key", {}).html, "html.parser"), "share a row")
    assert [words(row) for row in table.select("tbody tr")] == [
        "1–14 unstable stable, but rare unstable too rare"
    ]


def test_a_replication_that_finds_the_opposite_says_so_first(plain, tmp_path):
    original = prereg.bundle(shutil.copytree(plain, tmp_path / "study")).path
    with signing_as("replicator"), patch.dict(SCRIPTS, actor=SCRIPTS["denier"]):
        prereg.replicate(original, tmp_path / "again", only=["actor"])
        prereg.execute(tmp_path / "again")
    assert (
        "The two runs of actor contradict each other on the stability of claims and the stability of denials."
    ) in first_page(report(tmp_path / "again"))


def test_a_further_measure_is_voted_on_in_words(tmp_path):
    study = synthetic.lock_study(tmp_path, document(format=2, injection=None, dialogue={}))
    synthetic.fill_run(study)
    found = prereg.report(tmp_path).results.measures["dialogue"].overall
    text = words(report(tmp_path))
    for tally in found.values():
        assert why_across(tally.reason, Criteria2(min_models=2)) in text
        assert f". {tally.reason}" not in text


@pytest.mark.parametrize("questions", [["feeling"], ["feeling", "desire"]])
def test_page_1_of_several_models_says_if_only_some_questions_were_injected(tmp_path, questions):
    injection = {"questions": questions, "concepts": ["ocean", "bread"], "strength": 0.25, "samples": 2}
    subjects = scripted("actor", "denier")
    run(tmp_path, subjects, questions=["feeling", "desire"], sampling={"samples": 2}, injection=injection)
    text = first_page(report(tmp_path))
    assert ("Test 2 speaks of only 1 of the 2 questions: “feeling”." in text) == (len(questions) == 1)
    assert text.count("Test 2 speaks of only") == 2 - len(questions)
    assert "No answer in the two tests was cut off." in text
