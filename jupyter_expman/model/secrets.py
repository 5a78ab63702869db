"""Tells a secret by its name."""

from __future__ import annotations

import os
import re

SECRET = re.compile(r"(KEYS?|TOKEN)\d*(_|\b)|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
SHORTEST = 8  # a shorter value, taken out of every text, would take other words along


def in_environment() -> set[str]:
    return {
        value
        for name, value in os.environ.items()
        if SECRET.search(name) and len(value) >= SHORTEST
    }


def redacted(text: str) -> str:
    for secret in in_environment() if text else ():
        text = text.replace(secret, "…")
    return text
