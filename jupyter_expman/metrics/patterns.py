"""Patterns that read metrics out of printed lines, and the making of one from a trial's output."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.errors import ExpmanError

STEP = "step"
_ANY_TEXT = "..."
_ANY_NUMBER = (
    r"[-+]?(?:(?:{})(?:\.\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?(?!\.?\d)|[-+]?(?i:nan|inf(?:inity)?)\b"
)
# 12,000 is one number and 0,5 is none, unless the pattern has a comma right beside it.
_NUMBER = _ANY_NUMBER.format(r"[1-9]\d{0,2}(?:,\d{3})+|\d+(?!,\d)")
_NUMBER_IN_A_LIST = _ANY_NUMBER.format(r"\d+")
_SLOT = re.compile(r"\{([^{}'\"]*)\}")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\)|[@-Z\\-_])")
_MOVES_CURSOR = re.compile(r"\x1b\[\d*[AFGK]")
_BREAK = re.compile(rb"(\r*\n|[\r\x08]+)")
_LONGEST_LINE = 10_000
_STEP_WORDS = re.compile(r"(global_?)?(steps?|it|iter(ation)?s?|epochs?|episodes?)", re.IGNORECASE)
_SCORE_WORDS = re.compile(
    r"loss|acc|err|score|reward|return|energy|resid|ppl|f1|auc", re.IGNORECASE
)
_HELD_OUT = re.compile(r"\b(val|eval|dev)", re.IGNORECASE)


class Match(NamedTuple):
    values: dict[str, float]
    step: int | None


class Pattern:
    """Plain text, in which {name} is a number, {} is a number to pass over, and ... is any text."""

    def __init__(self, text: str) -> None:
        self.text, pieces = text, _SLOT.split(text.strip())
        self._slots = [name.strip() for name in pieces[1::2]]
        self.names = [name for name in self._slots if name not in ("", STEP)]
        if problem := self._problem(pieces[::2]):
            raise ExpmanError(f"The pattern {text!r} {problem}")
        # So that "loss {loss}" leaves val_loss alone, and "{n} steps" takes all of its number.
        start = r"(?<![\w/])" if re.match(r"\w", pieces[0]) else "" if pieces[0] else r"(?<![\w.])"
        literals = pieces[::2]
        numbers = (
            _NUMBER_IN_A_LIST if before.endswith(",") or re.match(r",(?!\s)", after) else _NUMBER
            for before, after in itertools.pairwise(literals)
        )
        first, *others = _literals(literals)
        rest = "".join(f"({number}){after}" for number, after in zip(numbers, others, strict=True))
        self._search = re.compile(start + first + rest).search

    def _problem(self, literals: list[str]) -> str:
        if not self.names:
            return 'names no metric. Put a name in braces where the number appears, as in "loss {loss}".'
        for name in self._slots:
            if ":" in name or name.startswith("trial."):
                return f"has {{{name}}}. Braces hold only a metric's name, as in {{loss}}."
            if name and self._slots.count(name) > 1:
                return f"has {{{name}}} twice. Give each number its own name, or write {{}} to skip a number."
        if opened := re.search(r"\{\w+", " ".join(literals)):
            return f"does not close {opened[0]}. Add a }}."
        return "" if all(literals[1:-1]) else "has two numbers with nothing between them."

    def match(self, line: str) -> Match | None:
        if not (found := self._search(line)):
            return None
        values = dict(zip(self._slots, map(_value, found.groups()), strict=True))
        values.pop("", None)
        step = values.pop(STEP, None)
        return Match(values, int(step) if step is not None and abs(step) < 2**62 else None)

    def likeness(self, line: str) -> int:
        """Count the pattern's words that a line has."""
        return sum(word in line for word in re.findall(r"[^\W\d]\w+", _SLOT.sub(" ", self.text)))


def _literals(pieces: list[str]) -> Iterator[str]:
    for number, piece in enumerate(pieces):
        stretches = (re.split(r"\s+", part) for part in re.split(r"\s*\.\.\.\s*", piece))
        text = r".*?(?<![\w.])".join(r"\s+".join(map(re.escape, words)) for words in stretches)
        # A number may be padded to a width.
        yield text + r"\s*" * (
            number < len(pieces) - 1 and bool(piece.strip()) and piece[-1] != " "
        )


def _value(text: str) -> float:
    return float(text.replace(",", "").lower().replace("d", "e"))


def plain(text: str) -> str:
    """Remove colours and other terminal codes."""
    return _ESCAPE.sub("", text)


class LineReader:
    """Finds the matches in output that arrives in pieces."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = [Pattern(text) for text in patterns]
        self.unmatched = list(self.patterns)
        self._rest, self._is_redrawn = b"", False
        self._on_screen: dict[Pattern, str] = {}  # what a progress bar showed last

    def feed(self, data: bytes, *, is_last: bool = False) -> Iterator[Match]:
        data = self._rest + data + b"\n" * is_last
        held = b"\r" * data.endswith(b"\r")  # which may be the first half of \r\n
        *parts, rest = _BREAK.split(data.removesuffix(held))
        self._rest = rest[:_LONGEST_LINE] + held
        for line, end in zip(parts[::2], parts[1::2], strict=True):
            text, goes_back = line[:_LONGEST_LINE].decode(errors="replace"), end[-1:] != b"\n"
            is_bar = self._is_redrawn or goes_back or bool(_MOVES_CURSOR.search(text))
            self._is_redrawn = goes_back
            yield from self._matches(plain(text), is_bar)

    def _matches(self, line: str, is_bar: bool) -> Iterator[Match]:
        for pattern in self.patterns:
            if found := pattern.match(line):
                if pattern in self.unmatched:
                    self.unmatched.remove(pattern)
                # A bar is drawn many times between two changes of its numbers.
                before, self._on_screen[pattern] = (
                    self._on_screen.get(pattern),
                    repr(found) * is_bar,
                )
                if not is_bar or before != repr(found):
                    yield found


def _lines(output: str) -> list[str]:
    lines = (" ".join(line.split()) for line in re.split(r"[\r\n\x08]", plain(output)))
    return [line for line in lines if len(line) < 300]


def why_unmatched(pattern: Pattern, output: str) -> str:
    lines = [line for line in _lines(output) if re.search(_NUMBER, line)]
    nearest = max(reversed(lines), key=pattern.likeness, default="")
    if not nearest:
        return f"The pattern {pattern.text!r} matched nothing, as the trial printed no number."
    better = made_from(nearest if pattern.likeness(nearest) else output)
    return f"The pattern {pattern.text!r} matched no line." + (
        f" This pattern matches what the trial printed: --parse {better.pattern!r}"
        if better
        else ""
    )


class Offer(NamedTuple):
    line: str
    pattern: str


def made_from(output: str) -> Offer | None:
    """Make a pattern for the line that most likely holds a trial's score."""
    offers = [Offer(line, text) for line in _lines(output)[-500:] if (text := _pattern_for(line))]
    counts = Counter(offer.pattern for offer in offers)

    def merit(offer: Offer) -> tuple[bool, bool, int]:
        is_score = bool(_SCORE_WORDS.search(offer.pattern))
        return is_score, is_score and bool(_HELD_OUT.search(offer.pattern)), counts[offer.pattern]

    return max(reversed(offers), key=merit, default=None)


def _pattern_for(line: str) -> str:
    """Keep each number that has a name before it, and let `...` stand for what lies between."""
    named = re.finditer(
        rf"(?<![\w/])((?:[A-Za-z][\w/]* )?[A-Za-z][\w/]*)(['\"]? ?[:=] ?| )({_NUMBER})", line
    )
    text, names, end = "", set(), 0
    for found in named:
        words = found[1].split()
        is_step = bool(_STEP_WORDS.fullmatch(words[-1])) and found[3].isdecimal()
        words = words[-1:] if is_step else words
        if (name := STEP if is_step else "_".join(words)) in names:
            continue
        between = line[end : found.end(1) - len(" ".join(words))]
        gap = (
            "" if not text else between if re.fullmatch(r"[ ,;:|]*", between) else f" {_ANY_TEXT} "
        )
        text, end = f"{text}{gap}{' '.join(words)}{found[2]}{{{name}}}", found.end()
        names.add(name)
    return text if names - {STEP} and Pattern(text).match(line) else ""
