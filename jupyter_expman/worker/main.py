"""The program of a worker that has its trials to itself."""

from __future__ import annotations

from .forking import Forking
from .posting import Posting


def main(*words: str) -> None:
    Forking(Posting.read(*words)).run()
