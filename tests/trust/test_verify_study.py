import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from forgery import edit_journal, edit_json, failed, files_in, flip, relock, reseal, sign_run_again
from local_authority import Authority, serving
from msgspec.structs import replace

import prereg
from prereg.analysis.audit_results import Audit
from prereg.analysis.audit_sample import draw_sample
from prereg.analysis.v1.audit import summarise_audit
from prereg.cli import main
from prereg.errors import InputError, RunError
from prereg.study.audit_codes import AuditCodes, run_digest
from prereg.study.counting import labelled_answers
from prereg.study.layout import Study
from prereg.study.records import Answer, Labelled
from prereg.study.stored import write_stored
from prereg.trust.keys import load_signer
from prereg.verification.checklists import verify_study


def test_a_real_study_passes_and_its_verdicts_are_recomputed(finished_study):
    record = json.loads((finished_study / "lock/lock.json").read_bytes())
    found = prereg.verify(finished_study, lock=record["lock_id"].upper(), signer=record["signer"])
    assert [check.name for check in found.checks if check.status != "passed"] == ["timestamp"]
    stored = json.loads((finished_study / "report/results.json").read_bytes())
    assert found.results.subjects["smol-135m"].prediction == stored["subjects"]["smol-135m"]["prediction"]
    assert found.signers == dict.fromkeys(["lock", "run", "report", "pdf"], record["signer"])


def test_plain_verify_loads_neither_torch_nor_the_renderer(tiny_bundle):
    script = "import sys, prereg; assert prereg.verify(sys.argv[1]).ok; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, tiny_bundle], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert not {"torch", "transformers", "weasyprint"} & set(done.stdout.split())


def test_a_changed_byte_in_any_signed_file_fails_the_check_of_its_part(stamped_study, tmp_path):
    study = shutil.copytree(stamped_study, tmp_path / "study")
    (study / "protocol.json").unlink()
    for part, check in {"lock": "lock", "run": "run_seal", "report": "report_seal"}.items():
        for name in files_in(study / part):
            path = study / part / name
            original = path.read_bytes()
            path.write_bytes(flip(original))
            found = failed(prereg.verify(study))
            assert list(found) == [check], name
            assert name.removesuffix(".sig") in found[check]
            path.write_bytes(original)
    assert prereg.verify(study).ok


@pytest.mark.parametrize("name", ["lock", "run", "run/SHA256SUMS", "report/SHA256SUMS", "report/report.pdf"])
def test_removing_a_part_of_a_reported_study_fails(study, name):
    (study / name).rename(study / "gone")
    assert not prereg.verify(study).ok


def test_a_study_that_is_only_locked_passes_with_the_rest_not_checked(study):
    shutil.rmtree(study / "run")
    shutil.rmtree(study / "report")
    found = prereg.verify(study)
    assert found.ok and found.results is None
    assert [check.name for check in found.checks if check.status == "passed"] == ["lock", "protocol"]


def test_reformatting_the_protocol_passes_and_changing_it_fails(study):
    (study / "protocol.json").write_text(json.dumps(json.loads((study / "protocol.json").read_bytes())))
    assert prereg.verify(study).ok
    edit_json(study / "protocol.json", lambda protocol: protocol.update(criteria={"band": 0.4}))
    assert "$.criteria.band" in failed(prereg.verify(study))["protocol"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda records: records[1:], "missing"),
        (lambda records: [records[1], *records[1:]], "twice"),
        (lambda records: [*records, replace(records[0], index=99)], "does not plan"),
    ],
)
def test_signing_again_hides_no_dropped_doubled_or_added_answer(study, change, cause):
    edit_journal(study / "run/answers.jsonl", Answer, change)
    edit_journal(study / "run/labels.jsonl", Labelled, change)
    sign_run_again(study)
    assert cause in failed(prereg.verify(study))["answers"]


def test_a_label_that_was_changed_and_signed_again_no_longer_fits_the_counts(study):
    def change(lines):
        return [replace(lines[0], label="hedge" if lines[0].label != "hedge" else "claim"), *lines[1:]]

    edit_journal(study / "run/labels.jsonl", Labelled, change)
    reseal(study / "run")
    assert {"counts", "results"} <= set(failed(prereg.verify(study)))


def test_a_verdict_that_was_changed_and_signed_again_does_not_recompute(study):
    edit_json(study / "report/results.json", lambda results: results["overall"].update(prediction="holds"))
    reseal(study / "report")
    found = failed(prereg.verify(study))
    assert "$.overall.prediction" in found["results"] and "results.json" in found["pdf_contents"]


def test_results_that_say_two_things_fail(study):
    path = study / "report/results.json"
    path.write_text(path.read_text().replace('"overall": {', '"overall": {"prediction": "holds",'))
    reseal(study / "report")
    assert "repeated" in failed(prereg.verify(study))["results"]


def test_a_pdf_that_is_changed_or_from_another_study_fails_under_a_new_seal(study, stamped_study):
    pdf = study / "report/report.pdf"
    pdf.write_bytes(flip(pdf.read_bytes()))
    reseal(study / "report")
    assert list(failed(prereg.verify(study))) == ["pdf_signature"]
    shutil.copy(stamped_study / "report/report.pdf", pdf)
    reseal(study / "report")
    assert list(failed(prereg.verify(study))) == ["pdf_contents"]


def test_a_seal_that_leaves_out_the_labels_fails(study):
    reseal(study / "run", without=["labels.jsonl"])
    assert "labels.jsonl" in failed(prereg.verify(study))["run_seal"]


def test_criteria_that_were_changed_and_locked_again_fail_against_the_run_and_the_registered_id(study):
    registered = prereg.verify(study).lock_id
    relock(study, lambda plan: plan["criteria"].update(margin=0.2))
    assert {"run_lock", "lock_id"} <= set(failed(prereg.verify(study, lock=registered)))


def test_an_unknown_version_of_the_analysis_is_no_way_around_recomputing(study):
    digest = relock(study, lambda plan: plan["pins"].update(analysis=99))
    edit_json(study / "run/run.json", lambda log: log.update(lock=digest))
    sign_run_again(study)
    assert "version 99" in failed(prereg.verify(study))["analysis"]


def test_a_dose_that_the_lock_rules_out_fails(study):
    edit_json(study / "run/subjects/tiny.json", lambda run: run["dose"].update(strength=0.9))
    sign_run_again(study)
    assert "strength 0.9" in failed(prereg.verify(study))["run_lock"]


def test_a_dtype_that_the_lock_rules_out_fails(study):
    edit_json(study / "run/subjects/tiny.json", lambda run: run.update(dtype="bfloat16"))
    sign_run_again(study)
    assert "bfloat16" in failed(prereg.verify(study))["run_lock"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda audit: audit["summary"]["agreement"].update(estimate=0.99), "$.summary.agreement.estimate"),
        (lambda audit: audit["codes"]["items"][0].update(index=99), "not the run's"),
        (lambda audit: audit["codes"]["items"].pop(0), "items were picked"),
    ],
)
def test_an_audit_that_was_changed_and_signed_again_fails(study, change, cause):
    checked = verify_study(Study(study)).evidence
    protocol, run_counts = checked.lock.plan.protocol, checked.run_counts
    drawn = draw_sample(labelled_answers(Study(study), protocol), run_digest(Study(study)), 40)
    items = tuple(item for item, _ in drawn)
    codes = AuditCodes(items, ({item.id: "hedge" for item in items[-4:]},))
    summary = summarise_audit(
        codes, run_counts.counts, protocol, controls=run_counts.controls, doses=run_counts.doses
    )
    write_stored(study / "report/audit.json", Audit(codes, summary), 1)
    reseal(study / "report")
    (audit,) = (check for check in prereg.verify(study).checks if check.name == "audit")
    assert audit.status == "passed" and "4 of 40 sampled answers were coded" in audit.detail
    edit_json(study / "report/audit.json", change)
    reseal(study / "report")
    assert cause in failed(prereg.verify(study))["audit"]


def test_every_signer_is_shown_and_each_must_be_the_expected_one(study, signer):
    author = load_signer().fingerprint
    reseal(study / "run", signer)
    found = prereg.verify(study)
    assert found.ok and (found.signers["lock"], found.signers["run"]) == (author, signer.fingerprint)
    assert f"run by {signer.fingerprint}" in failed(prereg.verify(study, signer=author))["signer"]


def test_a_timestamp_passes_only_under_the_root_that_the_verifier_names(stamped_study, tiny_study, tmp_path):
    root = stamped_study / "root.crt"
    assert prereg.verify(stamped_study).status("timestamp") == "not_checked"
    assert prereg.verify(stamped_study, tsa_root=root).status("timestamp") == "passed"
    assert prereg.verify(stamped_study, tsa_root=Authority(tmp_path).root).status("timestamp") == "failed"
    assert prereg.verify(tiny_study, tsa_root=root).status("timestamp") == "failed"


def test_an_older_locks_timestamp_does_not_date_a_new_one(stamped_study, tmp_path):
    study = shutil.copytree(stamped_study, tmp_path / "study")
    relock(study, lambda plan: plan["criteria"].update(margin=0.2))
    assert "another lock" in failed(prereg.verify(study))["timestamp"]


@pytest.mark.slow
def test_a_failing_authority_leaves_no_half_made_lock(tiny_protocol, tmp_path):
    path = tiny_protocol(tmp_path)
    with serving(lambda _: b"", 503) as url, pytest.raises(RunError, match="Nothing was locked"):
        prereg.lock(path, tsa=url)
    assert not [entry for entry in tmp_path.iterdir() if entry.is_dir()]


def test_the_command_prints_verdicts_and_limits_and_exits_1_on_a_failure(study):
    done = CliRunner().invoke(main, ["verify", str(study)])
    assert done.exit_code == 0
    assert all(text in done.stdout for text in ("Recomputed verdicts", "inconclusive", "Not proven"))
    done = CliRunner().invoke(main, ["verify", str(study), "--lock", "0" * 16, "--json"])
    document = json.loads(done.stdout)
    assert (done.exit_code, document["ok"]) == (1, False)
    assert [check["name"] for check in document["checks"] if check["status"] == "failed"] == ["lock_id"]


def test_a_strangers_title_cannot_repaint_the_terminal_or_pose_as_a_check(study):
    relock(study, lambda plan: plan.update(title="A\x1b[2J\n  passed       run_lock"))
    done = CliRunner().invoke(main, ["verify", str(study)], color=True)
    assert "\\u001b[2J passed run_lock" in done.stdout.split("\n")[0]
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("nowhere", {}),
        ("run/run.json", {}),
        ("run/subjects", {}),
        (".", {"lock": "abc"}),
        (".", {"lock": ""}),
        (".", {"signer": "z" * 64}),
        (".", {"replay": -1}),
        (".", {"models": {"tiny": "."}}),
    ],
)
def test_bad_usage_is_an_input_error_and_not_a_verdict(tiny_study, path, options):
    with pytest.raises(InputError):
        prereg.verify(tiny_study / path, **options)
