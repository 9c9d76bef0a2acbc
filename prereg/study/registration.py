"""Where a lock was made public: a DOI or URL that its signer attaches afterwards."""

import re
from dataclasses import dataclass

from prereg.errors import InputError

REGISTRATIONS_FILE = "registrations.json"
LONGEST_REFERENCE = 300

_DOI = re.compile(r"(?:doi:\s*|https?://(?:dx\.)?doi\.org/)?(10\.\d{4,9}/[!-~]+)", re.IGNORECASE)
# No @ before the path, so no user name or password is ever published.
_URL = re.compile(r"https?://[\w.-]+(:\d+)?([/?#][!-~]*)?", re.ASCII)


@dataclass(frozen=True)
class Registration:
    """`lock` is the full SHA-256 of the registered plan; `attached` is by the signer's own clock."""

    lock: str
    url: str
    attached: str


def doi_url(doi: str) -> str:
    if not (match := _DOI.fullmatch(doi.strip())):
        raise InputError(f"{doi[:LONGEST_REFERENCE]!r} is not a DOI. One looks like 10.17605/OSF.IO/ABCDE.")
    return public_url(f"https://doi.org/{match[1]}")


def public_url(url: str) -> str:
    if len(url) > LONGEST_REFERENCE or not _URL.fullmatch(url.strip()):
        raise InputError(
            f"The registration's address must begin with https:// or http://, have at most "
            f"{LONGEST_REFERENCE} ASCII characters, and hold no space, user name or password."
        )
    return url.strip()
