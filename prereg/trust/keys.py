"""The user's one signing key. It is made on first use, and nothing here ever replaces it."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from filelock import FileLock
from platformdirs import user_config_path

from prereg.errors import InputError
from prereg.files.atomic import staged_file, write_atomic
from prereg.trust.signatures import ALGORITHM, CERTIFICATE, fingerprint_of

HOME_VARIABLE = "PREREG_HOME"
# Key and certificate share one file, so that they appear together or not at all.
KEY_FILE = "signing-key.pem"


@dataclass(frozen=True)
class Signer:
    key: ec.EllipticCurvePrivateKey = field(repr=False)
    certificate: x509.Certificate

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.certificate)

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    def sign(self, content: bytes) -> bytes:
        return self.key.sign(content, ALGORITHM)

    def private_bytes(self, encoding: serialization.Encoding) -> bytes:
        return self.key.private_bytes(
            encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def key_home() -> Path:
    chosen = os.environ.get(HOME_VARIABLE)
    return Path(chosen).expanduser() if chosen else user_config_path("prereg", appauthor=False)


def check_key_outside(study_folder: Path) -> None:
    """Refuse a key folder inside a study, since people copy and publish their study folders."""
    if key_home().resolve().is_relative_to(study_folder.resolve()):
        raise InputError(
            f"The signing key's folder, {key_home()}, lies inside the study {study_folder}, so sharing the "
            f"study would share the key. Give the study a folder of its own, or set {HOME_VARIABLE} to a "
            "folder outside it."
        )


def new_signer() -> Signer:
    """A fresh identity, held in memory. Its certificate says nothing about the person or the machine."""
    key = ec.generate_private_key(ec.SECP256R1())
    key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"prereg key {key_id.digest.hex()[:8]}")])
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        # Fixed dates: a wrong clock or the passing years must not fail a check. 9999 is RFC 5280's "never".
        .not_valid_before(datetime(2000, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC))
        .add_extension(usage, critical=True)
        .add_extension(key_id, critical=False)
        .sign(key, SHA256())
    )
    return Signer(key, certificate)


def _create(home: Path) -> None:
    if (home / CERTIFICATE).exists():
        raise InputError(
            f"Your signing key {home / KEY_FILE} is missing, though its certificate is still there. Restore "
            f"the key from a backup. Or remove {home / CERTIFICATE} to go on under a new key: what you "
            "signed before stays valid, and `prereg verify` will show both signers."
        )
    signer = new_signer()
    with staged_file(home / KEY_FILE) as scratch:
        scratch.touch(mode=0o600, exist_ok=False)
        scratch.write_bytes(signer.private_bytes(serialization.Encoding.PEM) + signer.certificate_pem)
    write_atomic(home / CERTIFICATE, signer.certificate_pem)


def _read(path: Path) -> Signer:
    content = path.read_bytes()
    try:
        key = serialization.load_pem_private_key(content, password=None)
        certificate = x509.load_pem_x509_certificate(content)
        if isinstance(key, ec.EllipticCurvePrivateKey) and key.public_key() == certificate.public_key():
            key.public_key().verify(certificate.signature, certificate.tbs_certificate_bytes, ALGORITHM)
            return Signer(key, certificate)
    except (ValueError, TypeError, x509.InvalidVersion, UnsupportedAlgorithm, InvalidSignature):
        pass
    raise InputError(
        f"Your signing key {path} is damaged; it was left as it is. Restore it from a backup. Or move it "
        f"and the {CERTIFICATE} beside it elsewhere to go on under a new key: what you signed before "
        "stays valid."
    )


def load_signer() -> Signer:
    home = key_home()
    try:
        if not (home / KEY_FILE).exists():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(home / ".key.lock"):
                if not (home / KEY_FILE).exists():
                    _create(home)
        return _read(home / KEY_FILE)
    except OSError as error:
        raise InputError(
            f"The signing key in {home} cannot be read or made ({error.strerror}). "
            f"Set {HOME_VARIABLE} to a folder that you can write to."
        ) from None
