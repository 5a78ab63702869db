"""Sizes, durations and counts, read and written as people write them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from .errors import ExpmanError

_NUMBER = r"(\d+(?:\.\d+)?)"
_SIZE = re.compile(_NUMBER + r"\s*([kmgt])(?:i?b)?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")
_SPAN = re.compile(
    _NUMBER + r"\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
)
_GPUS = re.compile(r"(?:gpu:)?(?:([\w.-]+):)?(\d{1,4}(?:\.0*)?|0?\.\d+)")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_size(name: str, value: object) -> int:
    """Return bytes. `16G`, `16GB` and `16 GiB` are all 16 GiB, as schedulers count them."""
    match = _SIZE.fullmatch(str(value).strip())
    if not match or not float(match[1]):
        raise ExpmanError(f"{name}={value!r} is not a size with a unit. Write it like '16GB'.")
    return int(float(match[1]) * 1024 ** ("kmgt".index(match[2].lower()) + 1))


def parse_duration(name: str, value: object) -> float:
    """Return seconds. `10:00` and a bare number are refused: tools disagree on their unit."""
    text = str(value).strip().lower()
    seconds = 0.0
    if clock := _CLOCK.fullmatch(text):
        parts = zip(clock.groups(default="0"), _SECONDS.values(), strict=True)
        seconds = sum(int(part) * unit for part, unit in parts)
    elif not _SPAN.sub("", text):
        seconds = sum(float(n) * _SECONDS[unit[0]] for n, unit in _SPAN.findall(text))
    if seconds <= 0:
        raise ExpmanError(
            f"{name}={value!r} is not a clear length of time. "
            "Write it like '90m', '4h', '04:00:00' or '1-00:00:00'."
        )
    return seconds


def parse_gpus(value: object) -> tuple[str, float]:
    """Return the kind, if one is named, and the amount: of `2`, `0.25`, `a100:2` or `gpu:a100:2`."""
    match = _GPUS.fullmatch(str(value).strip())
    if not match:
        raise ExpmanError(
            f"gpus={value!r} is not a clear number of GPUs. "
            "Write a number such as 2, or a kind and a number such as 'a100:2'. "
            "With 0.25, 4 workers share each GPU."
        )
    amount = float(match[2])
    return match[1] or "", int(amount) if amount.is_integer() else amount


def gpu_shares(amount: float) -> tuple[int, int]:
    """Return how many GPUs a worker sees, and how many workers share them, or else 0."""
    sharers = int(1 / amount + 0.01) if 0 < amount < 1 else 0  # so that 0.334 means a third too
    return math.ceil(amount), sharers if sharers > 1 else 0


def format_size(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if size < 1024:
            return f"{size:.0f} {unit}" if unit == "B" or size >= 10 else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TB"


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = ((minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "m"), (rest, "s"))
    return " ".join(f"{count}{unit}" for count, unit in parts if count)


def format_clock(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def format_value(value: object) -> str:
    """Five digits, or all those before the point. The view's `formatValue` gives the same ones."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 99_999 < abs(value) < 1e7 else f"{value:.5g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[object], most: int) -> str:
    """Join the first items with commas, and count the rest."""
    rest = len(items) - most
    return ", ".join(map(str, items[:most])) + f" and {rest:,} more" * (rest > 0)


def first_lines(lines: Sequence[str], most: int) -> list[str]:
    rest = len(lines) - most
    return [*lines[:most], *[f"…and {rest:,} more."] * (rest > 0)]
