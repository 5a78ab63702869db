"""The key and certificate that all jobs of a launch share."""

from __future__ import annotations

import os
from datetime import datetime, timezone
from pathlib import Path

from .. import files, shared_disk

_NAME = "dask-internal"
# Dask's own certificate begins at once, and so is refused by a node whose clock is behind.
_VALID = datetime(2000, 1, 1, tzinfo=timezone.utc), datetime(2200, 1, 1, tzinfo=timezone.utc)


def paths(folder: Path) -> tuple[Path, Path]:
    return folder / "key.pem", folder / "cert.pem"


def create(folder: Path) -> None:
    """Make them, unless an earlier driver of this launch has."""
    if shared_disk.shows(folder):
        return
    staged = files.temporary_in(folder.parent)
    staged.mkdir(mode=0o700)
    for path, data in zip(paths(staged), _new_pair(), strict=True):
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(data)
    files.claim(staged, folder)
    files.remove_tree(staged)


def _new_pair() -> tuple[bytes, bytes]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _NAME)])
    certificate = (
        x509.CertificateBuilder()
        .issuer_name(name)
        .subject_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(_VALID[0])
        .not_valid_after(_VALID[1])
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(_NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    plain = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return plain, certificate.public_bytes(pem)
