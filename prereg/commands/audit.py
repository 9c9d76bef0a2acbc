"""Check the judge: a blind sheet goes out, and the codes come back into the report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args, overload

from prereg.analysis.audit_outlook import at_full_agreement
from prereg.analysis.audit_results import Audit, AuditSummary
from prereg.analysis.audit_sample import draw_in_turn, in_sheet_order, merge_coders
from prereg.analysis.versions import analysis_of
from prereg.commands.report import report, require_finished_run
from prereg.elements.labels import LABELS, Label
from prereg.errors import InputError
from prereg.files.atomic import write_atomic
from prereg.files.notes import input_notes
from prereg.files.typed_json import read_typed
from prereg.judge import codebook
from prereg.protocol.formats import FORMATS
from prereg.reporting.words import audits
from prereg.study.audit_codes import AUDIT_FILE, AuditCodes, Coder, CoderKind, audit_file, run_digest
from prereg.study.counting import count_run, labelled_answers
from prereg.study.guard import sole_writer
from prereg.study.layout import Study
from prereg.study.progress import SILENT, Progress
from prereg.study.stored import FIELDS, write_stored
from prereg.tables.reader import read_table
from prereg.tables.rows import folded, shown
from prereg.tables.writer import write_table
from prereg.trust.locks import check_lock

DEFAULT_SIZE = 200
MAX_SIZE = 20_000
LONGEST_MODEL_NAME = 200

_COLUMNS = ("id", "question", "polarity", "answer", "label")
# R and pandas write these for a cell that was left empty.
_UNCODED = ("", "na", "nan")


@dataclass(frozen=True)
class AuditExported:
    """`at_full_agreement` has the verdicts, in words, that an audit withdraws for its size alone.

    Its keys are this sheet's size and, while any is withdrawn, larger ones. It is empty in format 1.
    """

    sheet: Path
    codebook: Path
    answers: int
    at_full_agreement: dict[int, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class AuditImported:
    """`withdrawn` has the changes in words. It is None in format 1, where the locked verdicts stand."""

    summary: AuditSummary
    pdf: Path
    html: Path
    coded_by: tuple[Coder, ...] = ()
    warnings: tuple[str, ...] = ()
    withdrawn: tuple[str, ...] | None = None


def _check_target(study: Study, sheet: Path) -> None:
    if sheet.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"A sheet is a .csv or an .xlsx file, and {sheet} is neither. Give it such a name.")
    if sheet.exists():
        raise InputError(f"{sheet} exists, and may hold someone's codes. Choose another name, or remove it.")
    for signed in (study.lock, study.run, study.report):
        if sheet.resolve().is_relative_to(signed.resolve()):
            raise InputError(f"{signed.name}/ holds signed files only. Write the sheet somewhere else.")


def audit_export(study: Path | str, output: Path | str, *, size: int = DEFAULT_SIZE) -> AuditExported:
    """Write a blind sheet of `size` answers, and the codebook beside it. The run fixes the draw."""
    place, sheet = Study.at(study), Path(output)
    if not len(LABELS) <= size <= MAX_SIZE:
        raise InputError(
            f"A sheet cannot have {size} rows. Choose a size from {len(LABELS)} to {MAX_SIZE:,}."
        )
    with sole_writer(place):
        lock = check_lock(place.lock)
        protocol = lock.plan.protocol
        require_finished_run(place)
        _check_target(place, sheet)
        digest, withdraws = run_digest(place), analysis_of(lock.plan).audit_withdraws
        drawn = draw_in_turn(labelled_answers(place, protocol), digest, MAX_SIZE if withdraws else size)
        sample = in_sheet_order(drawn[:size])
        outlook = (
            at_full_agreement(lock.plan, count_run(place, lock.plan), [item for item, _ in drawn], size)
            if withdraws
            else ()
        )

        path = audit_file(place, digest)
        earlier = read_typed(path, AuditCodes) if path.exists() else AuditCodes((), ())
        # Samples are nested, so the larger one covers every sheet that has gone out.
        items = max(earlier.items, tuple(item for item, _ in sample), key=len)
        write_stored(path, AuditCodes(items, earlier.coders, earlier.who), lock.format)

    wordings = {wording.id: wording for wording in protocol.wordings}
    rows = [
        (item.id, wordings[item.wording].text, wordings[item.wording].polarity, text, "")
        for item, text in sample
    ]
    guide = sheet.with_name(f"{sheet.stem}-codebook.md")
    write_atomic(guide, codebook(FORMATS[lock.format].judge))
    write_table(sheet, _COLUMNS, rows)
    withdrawn = {each.size: audits.withdrawn(each.withdrawn, protocol.criteria) for each in outlook}
    return AuditExported(sheet, guide, len(rows), withdrawn)


def _read_sheet(path: Path, known: Collection[str]) -> dict[str, Label]:
    codes: dict[str, Label] = {}
    lines: dict[str, int] = {}
    for row in read_table(path, ("id", "label")):
        if folded(row["label"]) in _UNCODED:
            continue
        name = row.name("id").lower()
        if name not in known:
            raise row.error(
                f"the id {shown(name)} is in no sheet exported from this run. Check that this is the right "
                "study, and leave the id column as it was."
            )
        if name in lines:
            raise row.error(
                f"the id {shown(name)} was coded on line {lines[name]} too. Give each coder a file."
            )
        codes[name], lines[name] = row.choice("label", LABELS), row.line
    if not codes:
        raise InputError(f"No row of {path.name} is coded. Fill its label column with {', '.join(LABELS)}.")
    return dict(sorted(codes.items()))


def _coder(kind: CoderKind | None, name: str | None) -> Coder:
    if kind not in (None, *get_args(CoderKind)):
        raise InputError(f"A sheet is coded by a person or a model, not by {shown(str(kind))}.")
    if name is not None and kind != "model":
        raise InputError("--model-name says which model coded the sheets. Add --coded-by model.")
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= LONGEST_MODEL_NAME):
        raise InputError(f"Give --model-name as one line of 1 to {LONGEST_MODEL_NAME} characters.")
    return Coder(kind, name and name.strip())


def _with_sheets(earlier: AuditCodes, sheets: Sequence[dict[str, Label]], coder: Coder) -> AuditCodes:
    """A sheet that replaces an earlier one keeps what was said of its coder, unless that is said anew."""
    coders = merge_coders(earlier.coders, sheets)
    before = AuditCodes(earlier.items, coders, earlier.who).who
    said = (
        coder if coder.kind and any(codes is sheet for sheet in sheets) else was
        for codes, was in zip(coders, before, strict=True)
    )
    return AuditCodes(earlier.items, coders, tuple(said))


def audit_import(
    study: Path | str,
    sheets: Sequence[Path | str],
    *,
    replace: bool = False,
    progress: Progress = SILENT,
    coded_by: CoderKind | None = None,
    model_name: str | None = None,
) -> AuditImported:
    """Add one coder for each sheet, and render the report again. `replace` drops all earlier coders first."""
    place, coder = Study.at(study), _coder(coded_by, model_name)
    paths = [Path(sheets)] if isinstance(sheets, str | Path) else [Path(sheet) for sheet in sheets]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Name each coder's sheet exactly once.")
    with sole_writer(place):
        lock = check_lock(place.lock)
        says_who = "coded_by" in FIELDS[lock.format][AuditCodes]
        if coder.kind == "model" and not says_who:
            raise InputError(
                f"A study of format {lock.format} cannot record that a model coded its audit, and its report "
                "would credit people. Import only sheets that people coded."
            )
        require_finished_run(place)
        path = audit_file(place, run_digest(place))
        if not path.exists():
            raise InputError(
                f"No sheet has been exported from the run in {place.root}. Run `prereg audit export` there "
                "first, or name the right study with --study."
            )
        earlier = read_typed(path, AuditCodes)
        known = {item.id for item in earlier.items}
        with input_notes() as warnings:
            read = [_read_sheet(sheet, known) for sheet in paths]
        codes = _with_sheets(AuditCodes(earlier.items, ()) if replace else earlier, read, coder)
        write_stored(path, codes, lock.format)
        reported = report(place.root, progress=progress)
        stored = read_typed(place.report / AUDIT_FILE, Audit)
    if says_who and Coder() in codes.who:
        warnings.append(
            "The report says that it is not stated whether people or models coded. To state it, import the "
            "same sheets again with --coded-by person or --coded-by model."
        )
    is_applied = analysis_of(lock.plan).audit_withdraws
    withdrawn = audits.withdrawn(stored.summary.changes, lock.plan.protocol.criteria) if is_applied else None
    return AuditImported(
        stored.summary, reported.pdf, reported.html, stored.codes.coded_by, tuple(warnings), withdrawn
    )


@overload
def audit(study: Path | str = ..., *, output: Path | str, size: int = ...) -> AuditExported: ...
@overload
def audit(
    study: Path | str = ...,
    *,
    sheets: Sequence[Path | str],
    replace: bool = ...,
    progress: Progress = ...,
    coded_by: CoderKind | None = ...,
    model_name: str | None = ...,
) -> AuditImported: ...
def audit(
    study: Path | str = ".",
    *,
    output: Path | str | None = None,
    size: int = DEFAULT_SIZE,
    sheets: Sequence[Path | str] | None = None,
    replace: bool = False,
    progress: Progress = SILENT,
    coded_by: CoderKind | None = None,
    model_name: str | None = None,
) -> AuditExported | AuditImported:
    """Export a blind sheet to `output`, or import the coded `sheets` and render the report again.

    `coded_by` says whether a person or a model coded each of `sheets`, and `model_name` which model.
    """
    if output is not None and sheets is None:
        return audit_export(study, output, size=size)
    if sheets is not None and output is None:
        return audit_import(
            study, sheets, replace=replace, progress=progress, coded_by=coded_by, model_name=model_name
        )
    raise InputError("Give either `output`, to export a sheet, or `sheets`, to import coded ones.")
