"""The TLS key that a run's Dask scheduler and workers share, and that nobody else can read."""

from __future__ import annotations

import os
from pathlib import Path

from distributed import Security

from ..store import files
from ..store.job_folder import remove_tree


def create_keys(folder: Path) -> None:
    """Make the key, unless an earlier driver of this launch has."""
    if not folder.exists():
        made = Security.temporary()
        staged = files.temporary_in(folder.parent)
        staged.mkdir(mode=0o700)
        for name, text in (("key.pem", made.tls_worker_key), ("cert.pem", made.tls_worker_cert)):
            with open(os.open(staged / name, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(text)
        files.claim(staged, folder)
        remove_tree(staged)


def security(folder: Path) -> Security:
    key, cert = str(folder / "key.pem"), str(folder / "cert.pem")
    return Security(
        require_encryption=True,
        tls_ca_file=cert,
        tls_scheduler_cert=cert,
        tls_scheduler_key=key,
        tls_worker_cert=cert,
        tls_worker_key=key,
    )
