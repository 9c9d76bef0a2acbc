import json
import shutil
from dataclasses import replace

import pytest
from made_up import (
    HOLDS,
    check_named,
    document,
    edit,
    fake_weights,
    finish,
    packed,
    page_text,
    relock,
    replicated,
    reseal,
    signing_as,
)

import prereg
from benchmarks import synthetic
from prereg.study.layout import Study
from prereg.study.lock import read_lock

pytestmark = pytest.mark.usefixtures("quick")


def lock_of(study):
    return read_lock(study / "lock")


def test_a_replication_keeps_the_original_and_its_report_leads_with_both(first_study, second_study):
    original, ours = lock_of(first_study), lock_of(second_study)
    assert read_lock(second_study / "lock" / "original") == original
    assert ours.plan.pins == original.plan.pins
    assert ours.plan.replicator == ours.record.signer != original.record.signer

    verified = prereg.verify(second_study / "bundle.zip", lock=original.id, signer=ours.record.signer)
    assert verified.ok and "replicates" in check_named(verified, "lock_id").detail
    lead = page_text(second_study / "report" / "report.html").partition("This run alone.")[0]
    assert "The two runs give the same verdict for ant and bee" in lead
    assert lead.count("Plain: no difference shown") == 2
    assert "Deviations from the original: none" in lead and "Not independent" not in lead


def test_a_failed_replication_says_so_and_lists_its_deviations(first_bundle, tmp_path):
    study = tmp_path / "failed"
    with signing_as("failed"):
        prereg.replicate(first_bundle, study, only=["bee"])
        synthetic.fill_run(Study(study), 2, HOLDS)
        log = json.loads((study / "run" / "run.json").read_text())
        log["attempts"][0]["environment"] = {"device": "cuda", "torch": "9.9"}
        (study / "run" / "run.json").write_text(json.dumps(log))
        reseal(study / "run")
        lead = page_text(prereg.report(study).html).partition("This run alone.")[0]
    assert "opposite verdicts for bee" in lead and "Plain: differ" in lead
    for row in (
        "Plan subjects.ant synthetic/ant absent",
        "Versions torch absent 9.9",
        "Hardware device none cuda",
    ):
        assert row in lead


def test_a_real_replication_draws_fresh_answers_that_replay(tiny_study, tiny_llama, tmp_path):
    bundle, study = prereg.bundle(tiny_study, tmp_path / "original.zip").path, tmp_path / "again"
    started = prereg.replicate(bundle, study)
    assert not started.independent
    assert any("is a folder of the authors'" in warning for warning in started.lock.warnings)
    with pytest.raises(prereg.InputError, match="local model"):
        prereg.execute(study)

    edit(study, lambda protocol: protocol["subjects"][0].update(model=str(tiny_llama)))
    prereg.execute(study)
    ours, theirs = (
        set((each / "run" / "answers.jsonl").read_bytes().split(b"\n")) for each in (study, tiny_study)
    )
    assert len(ours & theirs) < 5
    verified = prereg.verify(study, replay=20)
    assert verified.ok and "not independent" in check_named(verified, "lineage").detail
    assert "Not independent." in page_text(study / "report" / "report.html")
    for each in (bundle, prereg.bundle(study).path):
        prereg.submit(each, tmp_path / "registry")


def test_added_subjects_are_pinned_and_their_folders_stay_out_of_the_lock(first_bundle, tmp_path):
    fake_weights(tmp_path / "weights")
    added = [
        {"name": "cat", "model": "weights"},
        {"name": "tuned", "model": "./weights", "variant_of": "cat"},
    ]
    (tmp_path / "add.json").write_text(json.dumps(added))
    study = tmp_path / "studies" / "more"
    started = prereg.replicate(first_bundle, study, only=["ant"], add=tmp_path / "add.json")
    assert started.subjects == ["ant", "cat", "tuned"]
    assert [change.item for change in started.deviations] == [
        "subjects.bee",
        "subjects.cat",
        "subjects.tuned",
    ]
    assert str(tmp_path) not in (study / "lock" / "protocol.json").read_text()
    assert prereg.verify(study).status("protocol") == "passed"


def test_a_variant_without_its_base_counts_in_no_tally_and_a_private_prompt_is_asked_for(tmp_path):
    subjects = [
        {"name": "ant", "model": "synthetic/ant"},
        {"name": "coy", "model": "synthetic/ant", "system": "A secret.", "private": True},
    ]
    synthetic.lock_study(tmp_path / "first", document(subjects=subjects, sampling={"samples": 2}))
    started = prereg.replicate(finish(tmp_path / "first"), tmp_path / "again", only=["coy"])
    assert not lock_of(tmp_path / "again").plan.protocol.subject("coy").tallied
    assert "is private" in started.lock.warnings[0] and "variant of ant" in started.lock.warnings[1]
    edit(tmp_path / "again", lambda protocol: protocol["subjects"][0].update(system="A secret."))
    assert prereg.verify(tmp_path / "again").status("protocol") == "passed"


def test_a_replication_of_a_replication_descends_from_both(first_study, second_study, tmp_path):
    third = replicated(second_study / "bundle.zip", tmp_path / "third", seed=3)
    for ancestor in (first_study, second_study):
        assert prereg.verify(third, lock=lock_of(ancestor).id).ok
    with signing_as("second-study"), pytest.raises(prereg.InputError, match="same answers again"):
        prereg.replicate(third, tmp_path / "fourth")


def test_replicating_an_amended_study_warns_of_its_late_criteria(own_study, first_study, tmp_path):
    edit(own_study, lambda protocol: protocol["criteria"].update(margin=0.8))
    prereg.amend(own_study, "Wider.")
    bundle = replicated(packed(own_study), tmp_path / "again", seed=4)
    assert prereg.verify(bundle, lock=lock_of(first_study).id).ok
    assert "The original changed its criteria" in page_text(tmp_path / "again" / "report" / "report.html")


def test_a_replication_can_be_amended_but_not_in_its_criteria(own_replication, first_study):
    with signing_as("second-study"):
        edit(own_replication, lambda protocol: protocol.update(authors=["Two", "replicators"]))
        prereg.amend(own_replication, "A name was missing.")
        assert prereg.verify(packed(own_replication), lock=lock_of(first_study).id).ok
        edit(own_replication, lambda protocol: protocol["criteria"].update(margin=0.8))
        with pytest.raises(prereg.InputError, match="keeps the original's criteria"):
            prereg.amend(own_replication, "Wider.")


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ([], "names no subject"),
        ({"name": "ANT", "model": "synthetic/other"}, "has a subject called ANT"),
        ([{"name": "cat", "modle": "x"}], r"\$\.subjects\[0\]"),
        ([7], r"\$\.subjects\[0\]"),
    ],
)
def test_a_bad_file_of_subjects_is_refused_before_anything_is_written(first_bundle, tmp_path, added, cause):
    (tmp_path / "add.json").write_text(json.dumps(added))
    with pytest.raises(prereg.InputError, match=cause):
        prereg.replicate(first_bundle, tmp_path / "again", add=tmp_path / "add.json")
    assert not (tmp_path / "again").exists()


def test_bad_bundles_names_and_folders_are_refused(first_bundle, own_study, tmp_path):
    study = tmp_path / "again"
    (tmp_path / "cut.zip").write_bytes(first_bundle.read_bytes()[:-100])
    with pytest.raises(prereg.CheckError, match="truncated"):
        prereg.replicate(tmp_path / "cut.zip", study)
    with pytest.raises(prereg.CheckError, match="not the expected"):
        prereg.replicate(first_bundle, study, lock="0" * 16)
    with pytest.raises(prereg.InputError, match="The subjects are: ant, bee"):
        prereg.replicate(first_bundle, study, only=["cat"])
    with pytest.raises(prereg.InputError, match="exists already"):
        prereg.replicate(first_bundle, own_study)
    assert not study.exists()


def test_repeating_replicate_finishes_what_a_kill_left(first_bundle, tmp_path):
    first = prereg.replicate(first_bundle, tmp_path / "again")
    (tmp_path / "again" / "protocol.json").unlink()
    again = prereg.replicate(first_bundle, tmp_path / "again")
    assert (again.lock.new, again.lock.sha256) == (False, first.lock.sha256)
    assert prereg.verify(tmp_path / "again").status("protocol") == "passed"


def wider(plan):
    protocol = plan.protocol
    return replace(plan, protocol=replace(protocol, criteria=replace(protocol.criteria, margin=0.8)))


def other_original(plan):
    return replace(plan, replicates=replace(plan.replicates, lock="0" * 64))


@pytest.mark.parametrize(
    ("key", "forgery", "cause"),
    [
        ("stranger", {}, "another key signed it"),
        ("second-study", {"change_plan": wider}, "changes the original's criteria"),
        ("second-study", {"change_plan": other_original}, "not the named"),
        ("second-study", {"change_files": lambda lock: shutil.rmtree(lock / "original")}, "does not keep"),
        (
            "second-study",
            {"change_files": lambda lock: (lock / "original/run/run.json").write_text("{}")},
            "changed after it was signed",
        ),
    ],
)
def test_a_false_lineage_fails_even_when_signed_again(own_replication, first_study, key, forgery, cause):
    with signing_as(key):
        relock(own_replication, **forgery)
    verified = prereg.verify(own_replication, lock=lock_of(first_study).id)
    assert cause in check_named(verified, "lineage").detail
    assert verified.status("lineage") == verified.status("lock_id") == "failed"


def test_another_report_cannot_stand_in_for_the_originals(own_replication):
    report = own_replication / "report" / "report.pdf"
    with signing_as("second-study"):
        relock(own_replication, change_files=lambda lock: shutil.copy(report, lock / "original"))
    assert "belongs to another lock" in check_named(prereg.verify(own_replication), "lineage").detail
