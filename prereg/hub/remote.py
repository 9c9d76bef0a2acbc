"""The Hugging Face hub, with each of its failures as one sentence."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hub
from httpx2 import HTTPError
from huggingface_hub import constants, errors

from prereg.errors import CheckError, InputError, RunError
from prereg.files.atomic import write_atomic
from prereg.files.digests import sha256_file
from prereg.hub.selection import is_weights, model_files

_SHA256 = re.compile("[0-9a-f]{64}")
_COMMIT = re.compile("[0-9a-f]{40}")


class UnreachableError(RunError):
    """The hub did not answer, which says nothing about the model."""


def _explain(repo: str, error: BaseException) -> Exception:
    # The library wraps a refusal that it meets while checking its cache.
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.GatedRepoError):
        return InputError(
            f"{repo} is gated: accept its terms at https://huggingface.co/{repo}, then run `hf auth login`."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f"{repo} has no such revision: check `revision` in the protocol.")
    if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
        return InputError(
            f"{repo} is neither a folder nor a model that the hub lets you read: check the spelling, "
            "and run `hf auth login` if it is private or gated."
        )
    return UnreachableError(
        f"{repo} is not fully downloaded and the hub cannot be reached: connect and repeat the command, "
        "or run `prereg fetch` where there is a network."
    )


@contextmanager
def _hub_errors(repo: str) -> Iterator[None]:
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    except (HTTPError, errors.HFValidationError, errors.EntryNotFoundError, ConnectionError) as error:
        raise _explain(repo, error) from None
    finally:
        logger.setLevel(level)


def _repo_cache(repo: str) -> Path:
    return Path(constants.HF_HUB_CACHE) / f"models--{repo.replace('/', '--')}"


def snapshot_folder(repo: str, commit: str) -> Path:
    if not _COMMIT.fullmatch(commit):
        raise CheckError(f"The lock pins {repo} to {commit!r}, which is not a commit.")
    return _repo_cache(repo) / "snapshots" / commit


def cached_commit(repo: str, revision: str | None) -> str | None:
    if revision and _COMMIT.fullmatch(revision):
        return revision
    reference = _repo_cache(repo) / "refs" / (revision or "main")
    return reference.read_text().strip() if reference.is_file() else None


def download(repo: str, commit: str, name: str) -> Path:
    with _hub_errors(repo):
        return Path(hub.hf_hub_download(repo, name, revision=commit))


def cached_sha256(path: Path) -> str:
    """Hash a cached file. The cache names a blob by its hash, so an altered one is never pinned."""
    digest, blob = sha256_file(path), path.resolve().name
    intact = not _SHA256.fullmatch(blob) or blob == digest
    if _COMMIT.fullmatch(blob):
        content = path.read_bytes()
        intact = (
            blob == hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()
        )
    if not intact:
        raise CheckError(f"{path.resolve()} is not what the hub sent. Delete it, then repeat the command.")
    return digest


def remote_hashes(repo: str, revision: str | None) -> tuple[str, dict[str, str]]:
    """The commit and the hashes of its files. Weights are not downloaded if the hub states their hash."""
    with _hub_errors(repo):
        info = hub.model_info(repo, revision=revision, files_metadata=True, timeout=30)
        commit = str(info.sha)
        stated = {file.rfilename: file.lfs.sha256 if file.lfs else None for file in info.siblings or []}
        hashes = {}
        for name in model_files(stated):
            digest = None
            if is_weights(name):
                url = hub.hf_hub_url(repo, name, revision=commit)
                digest = stated[name] or hub.get_hf_file_metadata(url).etag
            if not (digest and _SHA256.fullmatch(digest)):
                digest = cached_sha256(download(repo, commit, name))
            hashes[name] = digest
    # Downloads by commit leave no reference behind, and a later lock without a network needs one.
    if not revision:
        reference = _repo_cache(repo) / "refs" / "main"
        if _repo_cache(repo).is_dir() and not reference.exists():
            write_atomic(reference, commit)
    return commit, hashes
