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


_ALWAYS = re.compile(r"passw(or)?d|passphrase|(^|_)(secrets?|credentials?|pwd|apikey)(_|$)")
_KEY_OF_A_LOGIN = re.compile(
    r"(^|_)(api|access|private|auth|ssh|licen[sc]e|signing|encryption|account|subscription"
    r"|wandb|openai|anthropic|aws|hf)_keys?$"
)
_TOKEN_OF_A_TEXT = re.compile(
    r"(^|_)(pad|eos|bos|eot|unk|sep|cls|mask|class|start|end|stop|special|image|placeholder"
    r"|first|last|next|per|max|min|num|n)_token$"
)
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}")


def is_secret_variable(name: str, value: str) -> bool:
    return bool(SECRET.search(name)) and (len(value) >= SHORTEST or is_secret(name, value))


def is_secret(name: str, value: object) -> bool:
    """Judge a parameter, more narrowly than a variable: `label_key` and `pad_token` are settings."""
    if value is None or value == "" or isinstance(value, bool | float):
        return False
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name)
    words = parted.lower().rstrip("0123456789").strip("_")
    if _ALWAYS.search(words) or _KEY_OF_A_LOGIN.search(words):
        return True
    if words.rpartition("_")[2] == "token" and not _TOKEN_OF_A_TEXT.search(words):
        return True
    return bool(SECRET.search(name) and _RANDOM.search(str(value)))
