"""A registry is a folder of bundles, ROOT_LOCK_ID/LOCK_ID-HASH.zip, with index.json in order of filing."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from prereg.errors import CheckError, by_version
from prereg.files.digests import sha256_bytes, sha256_file
from prereg.files.typed_json import read_typed, write_typed
from prereg.lineage.pooled import Role
from prereg.lineage.studies import FinishedStudy
from prereg.protocol.plan import parse_plan
from prereg.replication.draws import Draws, read_draws, share_answers, share_streams
from prereg.study.audit_codes import AuditCodes
from prereg.study.counting import RunCounts, read_subject_runs
from prereg.study.layout import Study
from prereg.study.lock import PLAN_FILE
from prereg.trust.archive import open_archive
from prereg.trust.bags import PAYLOAD
from prereg.trust.stored import regular_file
from prereg.verification.checklists import open_bundle

INDEX_FILE = "index.json"
INDEX_FORMAT = 1


@dataclass(frozen=True)
class Listing:
    """One line of the index. `root` is the ID of the first lock of all; `amends` has this study's own."""

    file: str
    sha256: str
    root: str
    root_signer: str
    title: str
    role: Role
    lock_id: str
    amends: tuple[str, ...]
    signer: str
    subjects: tuple[str, ...]


@dataclass(frozen=True)
class Index:
    bundles: tuple[Listing, ...] = ()
    format: int = INDEX_FORMAT


@dataclass(frozen=True)
class Filed:
    listing: Listing
    draws: dict[str, Draws]


@dataclass(frozen=True)
class Entry(Filed):
    """A verified bundle, without its answers."""

    study: FinishedStudy
    run_counts: RunCounts
    codes: AuditCodes | None
    cosigners: frozenset[str] = frozenset()


def read_index(registry: Path) -> Index:
    path = registry / INDEX_FILE
    index = read_typed(regular_file(registry, INDEX_FILE), Index) if path.exists() else Index()
    by_version({INDEX_FORMAT: None}, index.format, f"the format of {path}")
    return index


def write_index(registry: Path, listings: Iterable[Listing]) -> None:
    write_typed(registry / INDEX_FILE, Index(tuple(listings)))


def bundle_files(registry: Path) -> list[str]:
    names = (path.relative_to(registry).as_posix() for path in registry.rglob("*") if not path.is_dir())
    return sorted(name for name in names if name.lower().endswith(".zip") and "/." not in f"/{name}")


def read_entry(path: Path) -> Entry:
    """Verify a zipped bundle. Its listing names the file that it is to be filed as."""
    sha256 = sha256_file(path)
    with open_bundle(path) as opened:
        opened.verification.require(f"{path.name} does not verify.")
        found = opened.evidence
        assert found.lineage and found.run_counts and found.results and found.run_log
        lineage, lock = found.lineage, found.lineage.lock
        draws = read_draws(lock.plan, lock.sha256, opened.study.answers)
        runs = read_subject_runs(opened.study, lock.plan.protocol)
    signers = frozenset({found.signers["run"], found.signers["report"]})
    listing = Listing(
        file=f"{lineage.root.id}/{lock.id}-{sha256[:8]}.zip",
        sha256=sha256,
        root=lineage.root.id,
        root_signer=lineage.root.record.signer,
        title=lock.plan.protocol.title,
        role="replication" if lineage.original else "original",
        lock_id=lock.id,
        amends=tuple(parent.id for parent in lineage.locks[:-1]),
        signer=lineage.signer,
        subjects=tuple(subject.name for subject in lock.plan.protocol.subjects),
    )
    study = FinishedStudy(
        lineage, found.run_counts.counts, found.results, found.run_log, runs, signers, found.declared
    )
    return Entry(
        listing,
        draws,
        study,
        found.run_counts,
        found.codes,
        frozenset(each.signer for each in found.cosignatures),
    )


def read_filed(registry: Path, listing: Listing) -> Filed:
    """The draws of a bundle that was verified when it was filed, and is still the same file."""
    path = regular_file(registry, listing.file)
    if sha256_file(path) != listing.sha256:
        raise CheckError(f"{path} is not the file that {INDEX_FILE} lists. Restore it from a copy.")
    with TemporaryDirectory(prefix="prereg-") as scratch, open_archive(path) as archive:
        study = Study(Path(scratch) / PAYLOAD)
        names = [part.relative_to(scratch).as_posix() for part in (study.lock / PLAN_FILE, study.answers)]
        if not archive.sizes.keys() >= set(names):
            raise CheckError(f"{path} is not a bundle. Remove it from the registry.")
        archive.extract(names, Path(scratch))
        content = (study.lock / PLAN_FILE).read_bytes()
        return Filed(listing, read_draws(parse_plan(content), sha256_bytes(content), study.answers))


def repeated_subjects(new: Filed, earlier: Iterable[Filed]) -> dict[str, Listing]:
    """The subjects of `new` that an earlier bundle of its lock drew from the same streams.

    Raises CheckError if nothing in `new` may count.
    """
    ours, repeated = new.listing, dict[str, Listing]()
    for other in earlier:
        theirs = other.listing
        if theirs.sha256 == ours.sha256:
            raise CheckError(f"It is the same file as {theirs.file}.")
        if theirs.root == ours.root and theirs.root_signer != ours.root_signer:
            raise CheckError(
                f"Its lock {ours.root} is signed with another key than in {theirs.file}: a copy of a lock "
                "gives the same draws. Start from that bundle with `prereg replicate`."
            )
        for draws, known in ((a, b) for a in new.draws.values() for b in other.draws.values()):
            if theirs.root == ours.root and share_streams(draws, known):
                repeated.setdefault(draws.name, theirs)
            elif share_answers(draws, known):
                raise CheckError(
                    f"Its answers of {draws.name} repeat those in {theirs.file}, far beyond chance. The same "
                    "draws never count twice; `prereg replicate` gives fresh ones."
                )
    if len(repeated) == len(new.draws):
        files = ", ".join(dict.fromkeys(listing.file for listing in repeated.values()))
        raise CheckError(
            f"It repeats the draws in {files}: the same seed, key and subjects. Draws never count twice."
        )
    return repeated


def admit(new: Filed, earlier: Iterable[Filed]) -> dict[str, Listing]:
    """As `repeated_subjects`, but only an amendment of a filed study may bring that study's draws along."""
    repeated = repeated_subjects(new, earlier)
    for name, listing in repeated.items():
        if listing.lock_id not in new.listing.amends:
            raise CheckError(
                f"It repeats the draws of {name} in {listing.file}, and the same draws never count twice. "
                "Replicate the other subjects alone, with --only."
            )
    return repeated
