"""The program of a worker that has its trials to itself."""

from __future__ import annotations

from .forking import Forking
from .posting import Posting
from .uplink import Uplink


def main(*words: str) -> None:
    posting = Posting.read(*words)
    Forking(posting, Uplink(posting.work.folder, posting.work.launch)).run()
