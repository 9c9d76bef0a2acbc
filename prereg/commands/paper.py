"""Write what a paper needs of a study: its figures, tables, methods and citation."""

from dataclasses import dataclass
from pathlib import Path

from prereg.analysis.audit_results import Audit
from prereg.commands.report import report_contents
from prereg.errors import InputError
from prereg.files.atomic import write_atomic
from prereg.files.digests import sha256_bytes, sha256_file
from prereg.reporting.document import render_html
from prereg.reporting.history import report_document
from prereg.reporting.paper.citations import bibtex, cff, citation_key
from prereg.reporting.paper.exhibits import exhibits, preview, summary
from prereg.reporting.paper.methods import methods
from prereg.study.layout import Study
from prereg.study.progress import SILENT, Progress
from prereg.trust.hash_lists import format_hashes, parse_hashes
from prereg.verification.checklists import open_verified
from prereg.verification.evidence import Evidence

# The hashes of what was written, by which a later call tells its own files from the authors' edits.
_WRITTEN = ".prereg-paper"


@dataclass(frozen=True)
class Paper:
    """`key` cites the study in BibTeX. `exhibits` has the start of each figure's and table's caption."""

    lock_id: str
    folder: Path
    files: tuple[str, ...]
    key: str
    exhibits: dict[str, str]


def _report_html(evidence: Evidence) -> str | None:
    """Rendered afresh from the verified counts, since a bundle's own pages could say anything."""
    if not (evidence.lineage and evidence.run_counts):
        return None
    signers = evidence.signers
    contents = report_contents(
        evidence.study,
        evidence.lineage,
        evidence.run_counts,
        evidence.codes,
        run_signer=signers["run"],
        signer=signers.get("report", signers["lock"]),
        registrations=evidence.registrations,
        cosignatures=evidence.cosignatures,
        declared=evidence.declared,
    )
    return render_html(*report_document(*contents))


def _check_output(folder: Path, study: Study) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the paper's files.")
    if any(folder.resolve().is_relative_to(part.resolve()) for part in (study.lock, study.run, study.report)):
        raise InputError(f"{folder} lies among the study's signed files. Write the paper's files elsewhere.")


def _write(folder: Path, files: dict[str, bytes]) -> None:
    """Replace what an earlier call wrote, and nothing that anyone has edited since."""
    record = folder / _WRITTEN
    earlier = parse_hashes(record.read_bytes(), str(record)) if record.exists() else {}
    found = {name: sha256_file(folder / name) for name in earlier | files if (folder / name).is_file()}
    hashes = {name: sha256_bytes(content) for name, content in files.items()}
    if edited := [
        name for name in files if name in found and found[name] not in (earlier.get(name), hashes[name])
    ]:
        raise InputError(
            f"{folder / edited[0]} was edited, or is not from `prereg paper`, so nothing was written. "
            "Move it away, or give another folder with -o."
        )
    for name, content in files.items():
        write_atomic(folder / name, content)
    for name in found.keys() - files.keys():
        if found[name] == earlier[name]:
            (folder / name).unlink(missing_ok=True)
    write_atomic(record, format_hashes(hashes))


def paper(path: Path | str = ".", output: Path | str = "paper", *, progress: Progress = SILENT) -> Paper:
    """Verify a study or a bundle, then write its files into `output`.

    A study that is locked but not finished gets its methods and its citation alone.
    """
    folder = Path(output)
    progress.stage("Verifying")
    with open_verified(Path(path)) as checked:
        evidence = checked.evidence
        if evidence.kind == "pdf":
            raise InputError(
                f"{path} is a PDF, which holds no answers. Give the study's folder or its bundle."
            )
        _check_output(folder, checked.study)
        checked.verification.require(f"{path} does not verify, so nothing was written.")
        html = _report_html(evidence)
    assert evidence.lineage
    lock, doses = evidence.lineage.lock, evidence.run_counts.doses if evidence.run_counts else {}
    audit = Audit(evidence.codes, evidence.audit) if evidence.codes and evidence.audit else None
    texts = {
        "methods.md": methods(
            evidence.lineage, evidence.registrations, evidence.pilots, doses, audit, evidence.declared
        ),
        "study.bib": bibtex(lock, evidence.registrations),
        "CITATION.cff": cff(lock, evidence.registrations),
    }
    found = []
    if html:
        progress.stage("Drawing the figures")
        found = list(exhibits(html))
        texts["summary.md"] = summary(html)
        texts["preview.tex"] = preview(lock.plan.protocol.title, citation_key(lock), found)
    files = {name: text.encode() for name, text in texts.items()}
    files |= {name: content for each in found for name, content in each.files.items()}
    _write(folder, files)
    return Paper(lock.id, folder, tuple(files), citation_key(lock), {each.name: each.about for each in found})
