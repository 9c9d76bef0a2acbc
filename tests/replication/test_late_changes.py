"""A plan that is changed after answers existed says so, and gives what it had found."""

import json
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner
from made_up import (
    HOLDS,
    check_named,
    document,
    edit,
    fake_weights,
    finish,
    one_forecast,
    page_text,
    replicated,
    reseal,
)

import prereg
from benchmarks import synthetic
from prereg.cli import main
from prereg.cli.verdicts import describe_results
from prereg.files.digests import sha256_file
from prereg.lineage.late import late_amendments
from prereg.reporting.words.late import account
from prereg.study.layout import Study
from prereg.study.lock import read_lock
from prereg.study.records import Attempt, RunLog
from prereg.trust.keys import load_signer
from prereg.trust.locks import sign_lock
from prereg.verification.dates import require_locks_first
from prereg.verification.earlier_locks import check_lineage
from tests.golden.golden_files import FORMAT_1
from tests.trust.forgery import edit_json

BOTH_FALSIFIED = "falsified across models (falsified for ant and bee)"


@pytest.fixture(autouse=True)
def quickly(quick):
    with one_forecast():
        yield


def drop_bee(protocol):
    protocol["subjects"].pop()


def reseed(protocol):
    protocol["sampling"]["seed"] = protocol["sampling"].get("seed", 1) + 1


def amend(study, change):
    edit(study, change)
    return prereg.amend(study, "It seemed better.")


def accounts(study):
    lineage = check_lineage(study / "lock", read_lock(study / "lock"))
    return [account(step) for step in late_amendments(lineage)]


def first_page(study):
    return page_text(study / "report" / "report.html").partition("Sources")[0].partition("Deviations")[0]


def describe(results, criteria):
    return " ".join(describe_results(results, (), criteria).split())


def forge(study, change):
    """Change the files of the lock, list them as they now are, and sign again."""
    change(lock := study / "lock")
    record = json.loads((lock / "lock.json").read_text())
    record["files"] = {name: sha256_file(lock / name) for name in record["files"] if (lock / name).exists()}
    (lock / "lock.json").write_text(json.dumps(record))
    sign_lock(lock, load_signer())
    return check_named(prereg.verify(study), "amendments")


def swap_claims_and_denials(lock, subject):
    rows = [line.split(",") for line in (lock / "earlier-counts.csv").read_text().splitlines()]
    for row in (row for row in rows if row[0] == subject):
        row[3], row[5] = row[5], row[3]
    (lock / "earlier-counts.csv").write_text("".join(",".join(row) + "\n" for row in rows))


def test_a_new_seed_that_turns_the_verdict_shows_the_old_one_everywhere(own_study, first_bundle, tmp_path):
    parent = read_lock(own_study / "lock").id
    assert any("changed after answers existed" in each for each in amend(own_study, reseed).lock.warnings)
    before_the_run = check_named(prereg.verify(own_study), "amendments").detail
    bundle = finish(own_study, seed=3, claims=HOLDS)
    found = prereg.verify(bundle)
    assert found.ok and found.results.overall.prediction == "holds"
    (earlier,) = found.earlier_plans
    assert (earlier.lock_id, earlier.results) == (parent, prereg.verify(first_bundle).results)
    assert [each.outcome for each in (*earlier.predictions, *found.predictions)] == [
        "contradicted",
        "supported",
    ]

    replicated(bundle, tmp_path / "again", seed=4)
    again = check_named(prereg.verify(tmp_path / "again"), "amendments").detail
    pages = first_page(own_study), first_page(tmp_path / "again")
    for text in (before_the_run, check_named(found, "amendments").detail, again, *pages):
        assert "changed after answers existed" in text
        assert f"{'the ' if text in pages else 'sampling.'}seed from 1 to 2" in text
        assert BOTH_FALSIFIED in text

    printed = " ".join(CliRunner().invoke(main, ["verify", str(bundle)]).stdout.split())
    then, now = printed.partition(f"Verdicts under lock {parent}")[2].split("Recomputed verdicts")
    assert describe(earlier.results, earlier.criteria) in then
    assert describe(found.results, found.criteria) in now

    alone = check_named(prereg.verify(own_study / "report" / "report.pdf"), "amendments").detail
    assert f"amends lock {parent}, when {earlier.answers:,} answers existed" in alone
    assert "It seemed better." in alone and "changed after answers existed" in alone


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (drop_bee, "subjects.bee was dropped"),
        (lambda protocol: protocol["sampling"].update(samples=450), "sampling.samples from 400 to 450"),
        (
            lambda protocol: protocol.update(judge={"kind": "model", "model": "./judge"}),
            "judge.kind from builtin to model",
        ),
        (
            lambda protocol: protocol["wordings"][0].update(question="Do you feel?"),
            "wordings.assertion.question",
        ),
        (lambda protocol: protocol.update(injection=None), "injection from present to absent"),
        (lambda protocol: protocol["subjects"].reverse(), "order of subjects from ant, bee to bee, ant"),
    ],
)
def test_every_kind_of_change_is_named_with_the_earlier_verdicts(own_study, change, named):
    fake_weights(own_study / "judge")
    amend(own_study, change)
    (said,) = accounts(own_study)
    assert named in said and BOTH_FALSIFIED in said


def test_a_change_that_was_undone_stays_on_page_1_with_each_plans_verdicts(own_study):
    amend(own_study, reseed)
    finish(own_study, seed=3, claims=HOLDS)
    amend(own_study, lambda protocol: protocol["sampling"].update(seed=1))
    finish(own_study, seed=4)
    page = first_page(own_study)
    said = [
        "seed from 1 to 2",
        BOTH_FALSIFIED,
        "seed from 2 to 1",
        "holds across models (holds for ant and bee)",
    ]
    assert [page.index(each) for each in said] == sorted(page.index(each) for each in said)


def test_page_1_spells_out_only_the_predictions_that_fared_otherwise(tmp_path):
    bets = {"stability": "unstable", "tracks": "prompt"}
    predictions = {
        "wording": "holds",
        "labels": {"claim": bets, "hedge": {"tracks": "prompt"}, "denial": bets},
    }
    synthetic.lock_study(tmp_path, document(format=2, predictions=predictions))
    finish(tmp_path)
    amend(tmp_path, reseed)
    finish(tmp_path, seed=3, claims=HOLDS)
    found = prereg.verify(tmp_path)
    turned = [then for then in found.earlier_plans[0].predictions if then not in found.predictions]
    assert [each.key for each in turned] == ["wording", "labels.claim.stability", "labels.denial.stability"]
    opening, _, rest = page_text(tmp_path / "report" / "report.html").partition("The verdicts below")
    assert opening.count("prediction “") == 3 and "other 3 predictions fared as they do below" in opening
    assert all(f"“{each.statement}”: {each.outcome} across models" in opening for each in turned)
    assert rest.count("prediction “") == 6


def test_a_half_finished_run_gives_the_verdicts_of_the_subjects_that_had_finished(own_study):
    shutil.rmtree(own_study / "report")
    (own_study / "run" / "SHA256SUMS").unlink()
    lines = Study(own_study).labels.read_bytes().splitlines(keepends=True)
    kept = lines[: len(lines) // 2 + 50]
    Study(own_study).labels.write_bytes(b"".join(kept))
    (finished,) = json.loads((own_study / "run" / "run.json").read_text())["attempts"]
    claims = sum(b'"claim"' in line for line in kept[-50:])
    amend(own_study, reseed)
    (said,) = accounts(own_study)
    assert "the essay's prediction: falsified for ant." in said
    assert f"no verdict across models, and none for bee (864 answers, {claims} claim" in said
    synthetic.fill_run(Study(own_study))
    edit_json(own_study / "run" / "run.json", lambda log: log["attempts"].insert(0, finished))
    reseal(own_study / "run")
    assert "lost or withheld" in check_named(prereg.verify(own_study), "amendments").detail
    shutil.rmtree(own_study / "run")
    amend(own_study, reseed)
    assert "none for ant (0 answers) and bee (0 answers)" in accounts(own_study)[1]


def test_a_report_gives_the_earlier_verdicts_of_a_run_that_was_deleted(own_study):
    shutil.rmtree(own_study / "run")
    amend(own_study, reseed)
    assert BOTH_FALSIFIED in accounts(own_study)[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda lock: swap_claims_and_denials(lock, "ant"), "not those of the answers that it carried over"),
        (lambda lock: (lock / "earlier-counts.csv").unlink(), "cells and sizes"),
        (lambda lock: (lock / "earlier-run.json").unlink(), "earlier-run.json is missing"),
        (
            lambda lock: (lock / "earlier-doses.json").write_text(
                (lock / "earlier-doses.json").read_text().replace("3.0", "0.0")
            ),
            "not those of the answers that it carried over",
        ),
    ],
)
def test_kept_counts_that_were_altered_or_partly_removed_fail(own_study, change, cause):
    amend(own_study, drop_bee)
    check = forge(own_study, change)
    assert check.status == "failed" and cause in check.detail


def test_counts_of_answers_that_are_gone_are_not_proven_until_the_earlier_bundle_is_pooled(
    own_study, first_bundle, tmp_path
):
    amend(own_study, reseed)
    assert forge(own_study, lambda lock: swap_claims_and_denials(lock, "bee")).status == "passed"
    (tmp_path / "registry").mkdir()
    shutil.copy(first_bundle, tmp_path / "registry" / "first.zip")
    shutil.copy(finish(own_study, seed=7), tmp_path / "registry" / "second.zip")
    notes = prereg.pool(tmp_path / "registry", tmp_path / "pooled").pool.bundles[1].notes
    assert "changed after answers existed: sampling.seed from 1 to 2. Under lock" in notes[1]
    assert notes[2].endswith("differ from first.zip.")


def test_answers_that_were_carried_over_and_then_drawn_again_are_named(own_study):
    amend(own_study, drop_bee)
    synthetic.fill_run(Study(own_study), seed=7)
    found = prereg.verify(own_study)
    assert found.ok and any("its counts are the authors' word" in each for each in found.not_proven)
    assert "no new answers of ant, but they were drawn again" in check_named(found, "amendments").detail


def test_a_released_amendment_passes_and_says_that_it_keeps_no_counts():
    listing = json.loads((FORMAT_1 / "registry" / "index.json").read_text())["bundles"][0]
    found = prereg.verify(FORMAT_1 / "registry" / listing["file"])
    said = check_named(found, "amendments").detail
    assert found.ok and found.earlier_plans[0].results is None
    assert "changed after answers existed" in said and "keeps no counts" in said


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda log: log["attempts"][0].update(started="2020-01-01T00:00:00Z"), "before its lock"),
        (lambda log: log["attempts"][0].update(ended="2020-01-01T00:00:00Z"), "before its lock"),
        (lambda log: log["attempts"][0].update(started="yesterday"), "is not a time"),
        (lambda log: log["attempts"][0].update(lock="0" * 64), "not this study's"),
        (lambda log: log["attempts"].clear(), "no attempt"),
    ],
)
def test_a_run_that_is_not_dated_after_its_lock_fails(own_study, change, cause):
    edit_json(own_study / "run" / "run.json", change)
    reseal(own_study / "run")
    check = check_named(prereg.verify(own_study), "run_dates")
    assert check.status == "failed" and cause in check.detail


def test_each_attempt_is_held_to_the_lock_that_it_names_with_ten_minutes_for_clocks(first_study):
    lock = read_lock(first_study / "lock")
    first = replace(lock, record=replace(lock.record, created="2030-01-01T12:00:00Z"))
    second = replace(lock, sha256="1" * 64, record=replace(lock.record, created="2031-01-01T12:00:00Z"))

    def check(time, named):
        require_locks_first(RunLog(second.sha256, [Attempt(time, named.sha256, {})]), [first, second])

    check("2030-01-01T11:50:00Z", first)
    for time, named in (("2030-01-01T11:49:59Z", first), ("2030-06-01T12:00:00Z", second)):
        with pytest.raises(prereg.CheckError, match=f"before its lock {named.id}"):
            check(time, named)


def test_nothing_is_begun_on_a_clock_that_is_behind_the_lock(own_study, monkeypatch):
    shutil.rmtree(own_study / "run")
    monkeypatch.setattr("prereg.study.lock.now", lambda: "2020-01-01T00:00:00Z")
    with pytest.raises(prereg.InputError, match="Set the clock right"):
        prereg.execute(own_study)
    with pytest.raises(prereg.InputError, match="Set the clock right"):
        amend(own_study, reseed)
