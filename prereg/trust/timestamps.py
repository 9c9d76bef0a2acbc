"""RFC 3161 timestamps: an authority's signed statement that some bytes existed at a given time."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from prereg.errors import CheckError, InputError, RunError
from prereg.trust.hanko import complete, quiet

with quiet():
    from asn1crypto import cms, tsp, x509
    from pyhanko.keys import load_certs_from_pemder_data
    from pyhanko.sign.timestamps import TimeStamper
    from pyhanko.sign.timestamps.common_utils import handle_tsp_response, set_tsp_headers
    from pyhanko.sign.validation.generic_cms import validate_tst_signed_data
    from pyhanko_certvalidator import ValidationContext

TIMEOUT_SECONDS = 20
MAX_REPLY_BYTES = 2**20


@dataclass(frozen=True)
class Timestamp:
    """`trusted` says that the authority's certificate leads to one of the roots that the verifier named."""

    time: datetime
    authority: str
    trusted: bool


def check_authority_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise InputError(f"--tsa needs the http or https address of an RFC 3161 authority, not {url!r}.")


def request_timestamp(content: bytes, url: str) -> bytes:
    """Send the hash of `content`, and nothing else, to an authority. Return its token, checked."""
    check_authority_url(url)
    nonce, query = TimeStamper().request_cms(hashlib.sha256(content).digest(), "sha256")
    try:
        with urlopen(Request(url, query.dump(), set_tsp_headers({})), timeout=TIMEOUT_SECONDS) as response:
            reply = response.read(MAX_REPLY_BYTES)
    except (OSError, ValueError, HTTPException) as error:
        raise _authority_failed(url, f"could not be reached or gave an error ({error})") from None
    try:
        token: bytes = handle_tsp_response(tsp.TimeStampResp.load(reply, strict=True), nonce).dump()
        check_timestamp(token, content, [])
    except OSError as error:
        raise _authority_failed(url, f"refused the request ({str(error)!a})") from None
    except (CheckError, ValueError, TypeError, KeyError, AttributeError):
        raise _authority_failed(url, "sent no valid timestamp for this lock") from None
    return token


def _authority_failed(url: str, cause: str) -> RunError:
    return RunError(
        f"The timestamp authority at {urlsplit(url).hostname} {cause}. Nothing was locked. "
        "Try again, name another authority, or lock without --tsa."
    )


def read_roots(path: Path) -> list[x509.Certificate]:
    try:
        roots = list(load_certs_from_pemder_data(path.read_bytes()))
        if roots and all(root.native for root in roots):
            return roots
    except OSError as error:
        raise InputError(f"--tsa-root: {path} cannot be read ({error.strerror}).") from None
    except (ValueError, TypeError, KeyError):
        pass
    raise InputError(f"--tsa-root: {path} holds no certificate. Give the authority's root, as PEM or DER.")


def check_timestamp(token: bytes, content: bytes, roots: list[x509.Certificate]) -> Timestamp:
    """Check that the token is whole and speaks of `content`. Revocation is not looked up."""
    try:
        signed = cms.ContentInfo.load(token, strict=True)["content"]
        time = signed["encap_content_info"]["content"].parsed["gen_time"].native
        # The chain is judged at the stated time: authorities' certificates expire long before a study does.
        context = ValidationContext(trust_roots=roots, moment=time, allow_fetching=False)
        with quiet():
            status = complete(
                validate_tst_signed_data(signed, context, lambda name: hashlib.new(name, content).digest())
            )
        authority = status["signing_cert"].subject.human_friendly
    except Exception:  # The ASN.1 parsers raise errors of many kinds on a damaged token.
        raise CheckError("The timestamp token is damaged.") from None
    if not (status["intact"] and status["valid"]):
        raise CheckError("The timestamp token was changed, or was issued for another lock.")
    trusted = status["trust_problem_indic"] is None and status["validation_path"] is not None
    return Timestamp(time, authority, trusted)
