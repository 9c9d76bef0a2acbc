"""The lists of checks for a study, a bundle and a PDF. Nothing that is checked is executed or changed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from prereg.errors import InputError
from prereg.study.layout import Study
from prereg.trust.bags import DECLARATION, PAYLOAD
from prereg.verification import (
    amendment_checks,
    beacon_checks,
    cosignature_checks,
    lineage_checks,
    lock_checks,
    pdf_checks,
    report_checks,
    run_checks,
    text_checks,
)
from prereg.verification.bundle_checks import Unpacking, holds_only_signed_files
from prereg.verification.checks import Verification, make_checks
from prereg.verification.evidence import Evidence, Expected

Checks = tuple[tuple[str, Callable[[Evidence], str | None]], ...]

STUDY_CHECKS: Checks = (
    ("lock", lock_checks.lock_is_signed),
    ("lineage", lineage_checks.lineage_holds),
    ("versions", lock_checks.versions_are_the_formats),
    ("preregistration", text_checks.text_states_the_plan),
    ("streams", lineage_checks.streams_derive_from_the_lock),
    ("pilots", lineage_checks.pilots_are_disclosed),
    ("judge_errors", lock_checks.judge_errors_are_the_measured_ones),
    ("timestamp", lock_checks.lock_is_dated),
    ("protocol", lock_checks.protocol_is_the_locked_one),
    ("run_seal", run_checks.run_is_sealed),
    ("beacon", beacon_checks.beacon_is_signed),
    ("run_lock", run_checks.run_belongs_to_lock),
    ("run_dates", run_checks.run_follows_lock),
    ("answers", run_checks.answers_are_complete),
    ("analysis", report_checks.verdicts_recompute),
    ("report_seal", report_checks.report_is_sealed),
    ("counts", report_checks.counts_match),
    ("results", report_checks.results_match),
    ("audit", report_checks.audit_recomputes),
    ("pdf_signature", report_checks.pdf_is_signed),
    ("pdf_contents", report_checks.pdf_carries_the_results),
    ("deviations", report_checks.deviations_are_declared),
    ("amendments", amendment_checks.amendments_hide_nothing),
    ("registration", lineage_checks.registrations_are_signed),
    ("cosignatures", cosignature_checks.cosignatures_are_sound),
)
LONE_PDF_CHECKS: Checks = (
    ("lock", pdf_checks.attached_lock_is_signed),
    ("lineage", lineage_checks.lone_pdf_names_its_original),
    ("judge_errors", lock_checks.judge_errors_are_the_measured_ones),
    ("timestamp", pdf_checks.timestamp_is_out_of_reach),
    ("beacon", beacon_checks.attached_beacon_is_signed),
    ("results", pdf_checks.attached_results_recompute),
    ("audit", pdf_checks.attached_audit_recomputes),
    ("deviations", report_checks.deviations_are_declared),
    ("amendments", amendment_checks.attached_lock_names_its_parent),
    ("cosignatures", cosignature_checks.attached_cosignatures_are_sound),
)
# These come last, when every lock and every signer is known.
EXPECTATION_CHECKS: Checks = (
    ("lock_id", lock_checks.lock_is_the_expected_one),
    ("signer", lock_checks.signers_are_the_expected_one),
    ("cosigner", cosignature_checks.cosigners_are_the_expected_ones),
)

ANYTHING = Expected()


@dataclass(frozen=True)
class Verified:
    """`evidence` has the lock, the counts, the results and the signed files, as far as checks passed."""

    study: Study
    verification: Verification
    evidence: Evidence


def verify_study(study: Study, expected: Expected = ANYTHING) -> Verified:
    evidence = Evidence("study", study, expected)
    checks = make_checks(STUDY_CHECKS + EXPECTATION_CHECKS, evidence)
    return Verified(study, evidence.conclude(checks), evidence)


@contextmanager
def open_bundle(path: Path, expected: Expected = ANYTHING) -> Iterator[Verified]:
    """Verify a bundle, zipped or unpacked. A zip's study lies in a scratch folder until the block ends.

    A bad bundle raises nothing here: call `verification.require` before using its study.
    """
    if not path.is_file() and not (path / DECLARATION).exists():
        raise InputError(f"{path} is not a bundle. Give the zip file that `prereg bundle` wrote.")
    with ExitStack() as stack:
        folder = path if path.is_dir() else Path(stack.enter_context(TemporaryDirectory(prefix="prereg-")))
        evidence = Evidence("bundle", Study(folder / PAYLOAD), expected)
        unpacking = Unpacking(path, folder, stack)
        # A bundle is refused at its first fault, and nothing more of it is unpacked or read.
        checks = make_checks(unpacking.checks(), evidence, stop_at_failure=True)
        if all(check.status != "failed" for check in checks):
            checks += make_checks(STUDY_CHECKS, evidence)
            whole = ("contents", partial(holds_only_signed_files, unpacking))
            checks += make_checks((whole, *EXPECTATION_CHECKS), evidence)
        yield Verified(evidence.study, evidence.conclude(checks), evidence)


def verify_pdf(path: Path, expected: Expected = ANYTHING) -> Verified:
    with TemporaryDirectory(prefix="prereg-") as scratch:
        evidence = Evidence("pdf", Study(Path(scratch)), expected)
        signature = ("pdf_signature", partial(report_checks.admit_pdf, path=path))
        checks = make_checks((signature, *LONE_PDF_CHECKS, *EXPECTATION_CHECKS), evidence)
    return Verified(evidence.study, evidence.conclude(checks), evidence)


@contextmanager
def open_verified(path: Path, expected: Expected = ANYTHING) -> Iterator[Verified]:
    """Verify whatever `path` is: a study, a bundle or a PDF."""
    if path.is_file():
        with path.open("rb") as stream:
            start = stream.read(5)
        is_zip = start.startswith(b"PK")
        if start == b"%PDF-" or (path.suffix.lower() == ".pdf" and not is_zip):
            yield verify_pdf(path, expected)
            return
        if not is_zip and path.suffix.lower() != ".zip":
            raise InputError(f"{path} is neither a bundle nor a PDF. To verify a study, give its folder.")
    elif not path.is_dir():
        raise InputError(f"There is no file or folder {path}. Give a study's folder, a bundle or a PDF.")
    elif not (path / DECLARATION).exists():
        study = Study(path)
        if not any(part.exists() for part in (study.lock, study.run, study.report)):
            raise InputError(f"{path} holds no locked study. Run `prereg lock protocol.json` there first.")
        yield verify_study(study, expected)
        return
    with open_bundle(path, expected) as opened:
        yield opened
