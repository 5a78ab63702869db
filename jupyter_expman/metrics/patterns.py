"""Patterns that read metrics out of printed lines, and the making of one from a trial's output."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.errors import ExpmanError
from . import printed_numbers as numbers

STEP = "step"
_ANY_TEXT = "..."
# So that "loss {loss}" leaves val_loss, val/loss and aux.loss alone.
_START_OF_NAME = r"(?<![\w/])(?<!\w[-.@])"
_UNIT = re.compile(r"%|[^\W\d_]{1,3}\b")
_SLOT = re.compile(r"\{([^{}'\"]*)\}")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\)|[@-Z\\-_])")
_GOES_UP = re.compile(r"\x1b\[(\d{0,4})[AF]")
_TQDM = re.compile(r"\d%\||\[\d[\d:]+(?:<[\d:?]+)?, +[\d.?]+\w*/\w+")
_BREAK = re.compile(rb"([\n\r\x08](?:(?<=\n)|(?<=\r)\r*\n|[\r\x08]*))")  # a set first is found fast
_LONGEST_LINE = 10_000
_STEP_WORDS = re.compile(r"(global_?)?(steps?|it|iter(ation)?s?|epochs?|episodes?)", re.IGNORECASE)
_SCORE_WORDS = re.compile(
    r"loss|acc|err|score|reward|return|energy|resid|ppl|f1|auc|mse|mae|ndcg|bleu|\bl[12]\b",
    re.IGNORECASE,
)
_HELD_OUT = re.compile(r"\b(val|eval|dev)", re.IGNORECASE)
_WORD = r"[A-Za-z][\w/]*(?:[-.@]\w[\w/]*)*"
_NAMED = re.compile(
    rf"""{_START_OF_NAME}(?P<words>(?:{_WORD}(?:'s)? )?{_WORD})(?P<sign>['"]? ?[:=] ?| )"""
    rf"(?P<opening>{numbers.OPENING})?(?P<number>{numbers.NUMBER})(?!:\d)"
    rf"(?P<suffix>{numbers.SUFFIX})?(?(opening)(?:{numbers.CLOSING})?)"
)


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
        self._search = re.compile(_expression(pieces[::2])).search
        self._named = [(name, 2 * n + 1) for n, name in enumerate(self._slots) if name]  # its group
        self._units: dict[str, str] = {}  # what followed each metric's numbers at first
        self.doubts: dict[str, str] = {}  # by metric: why some of its numbers were not read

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
        values = {name: self._value(name, found, group) for name, group in self._named}
        step = values.pop(STEP, None)
        return Match(values, int(step) if step is not None and abs(step) < 2**62 else None)

    def _value(self, name: str, found: re.Match[str], group: int) -> float:
        """A number that cannot be read gives NaN, so that no earlier one passes for the last."""
        text, suffix = found[group], found[group + 1] or ""
        unit = None if suffix else _UNIT.match(found.string, found.end(group))
        if suffix and suffix in numbers.UNCLEAR:
            why = f"the {suffix} after a number may be a factor or a unit. If it is a unit, write {{{name}}}{suffix} in the pattern."
        elif unit and (first := self._units.setdefault(name, unit[0])) != unit[0]:
            why = f"its unit changed from {first} to {unit[0]}. Print it in one unit."
        else:
            return numbers.value_of(text, suffix)
        self.doubts.setdefault(name, f"Some values of {name} were not read, as {why}")
        return math.nan

    def likeness(self, line: str) -> int:
        """Count the pattern's words that a line has."""
        return sum(word in line for word in re.findall(r"[^\W\d]\w+", _SLOT.sub(" ", self.text)))


def _expression(literals: list[str]) -> str:
    """Each slot has two groups: its number, and the factor that may follow it."""
    found = _literal(literals[0], is_last=False)
    for n, (before, after) in enumerate(itertools.pairwise(literals), 2):
        is_listed = before.endswith(",") or re.match(r",(?!\s)", after)
        found += (
            numbers.START * (not before or before.rstrip().endswith(_ANY_TEXT))
            + f"(?:{numbers.OPENING})?({numbers.NUMBER_IN_A_LIST if is_listed else numbers.NUMBER})"
            + r"(?!:\d)" * (not after.startswith(":"))  # a time, such as 01:30
            + f"({numbers.SUFFIX})?(?:{numbers.CLOSING})??"
            + _literal(after, is_last=n == len(literals))
        )
    between = "".join(literals)
    if literals[0].startswith(_ANY_TEXT) or re.search(r"[^\s,;|]", between.replace(_ANY_TEXT, "")):
        return _START_OF_NAME * bool(re.match(r"\w", literals[0])) + found
    # Bare columns have no word to go by, so they must be the whole line.
    is_spaced = not between.strip()
    rest = r"[\s|]*$" if is_spaced else rf"(?:[\s,;|]+(?:{numbers.NUMBER_IN_A_LIST}))*[\s,;|]*$"
    return rf"^[\s|]*{found}{'' if _ANY_TEXT in between else rest}"


def _literal(piece: str, *, is_last: bool) -> str:
    first, *others = re.split(r"\s*\.\.\.\s*", piece)

    def words(part: str) -> str:
        return r"\s+".join(map(re.escape, re.split(r"\s+", part)))

    text = words(first) + "".join(
        ".*?" + _START_OF_NAME * bool(re.match(r"\w", part)) + words(part) for part in others
    )
    # A number may be padded to a width.
    return text + r"\s*" * (not is_last and bool(piece.strip()) and piece[-1] != " ")


def plain(text: str) -> str:
    """Remove colours and other terminal codes."""
    return _ESCAPE.sub("", text)


class LineReader:
    """Finds the matches in output that arrives in pieces."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = [Pattern(text) for text in patterns]
        self.unmatched = list(self.patterns)
        self._rest, self._row = b"", 0  # of a terminal that shows the output
        self._shown: dict[Pattern, tuple[int, Match]] = {}  # the last match, and its row
        self._in_bar: dict[Pattern, Match] = {}  # what a progress bar showed last

    def feed(self, data: bytes, *, is_last: bool = False) -> Iterator[Match]:
        data = self._rest + data + b"\n" * is_last
        held = b"\r" * data.endswith(b"\r")  # which may be the first half of \r\n
        *parts, rest = _BREAK.split(data.removesuffix(held))
        self._rest = rest[:_LONGEST_LINE] + held
        for line, end in zip(parts[::2], parts[1::2], strict=True):
            text, goes_back = line[:_LONGEST_LINE].decode(errors="replace"), end[-1:] != b"\n"
            row = self._row
            self._row += not goes_back
            for up in _GOES_UP.finditer(text) if (has_codes := "\x1b" in text) else ():
                self._row -= (count := int(up[1] or 1))
                row -= 0 if plain(text[: up.start()]).strip() else count
            yield from self._matches(plain(text) if has_codes else text, row, goes_back)

    def _matches(self, line: str, row: int, goes_back: bool) -> Iterator[Match]:
        """A bar is drawn many times between two changes of its numbers. Any other line is a point."""
        for pattern in self.patterns:
            if found := pattern.match(line):
                if pattern in self.unmatched:
                    self.unmatched.remove(pattern)
                shown = self._shown.get(pattern)
                is_redrawn = shown is not None and shown[0] == row and _is_same(shown[1], found)
                self._shown[pattern] = row, found
                if goes_back or (
                    "]" in line and _TQDM.search(line)
                ):  # a bar moves down when a line is printed
                    is_redrawn |= _is_same(self._in_bar.get(pattern), found)
                    self._in_bar[pattern] = found
                if not is_redrawn:
                    yield found


def _is_same(one: Match | None, other: Match) -> bool:
    """NaN is the same as NaN."""
    return repr(one) == repr(other)


def _lines(output: str) -> list[str]:
    lines = (" ".join(line.split()) for line in re.split(r"[\r\n\x08]", plain(output)))
    return [line for line in lines if len(line) < 1000]


def why_unmatched(pattern: Pattern, output: str) -> str:
    lines = [line for line in _lines(output) if re.search(numbers.NUMBER, line)]
    nearest = max(reversed(lines), key=pattern.likeness, default="")
    if not nearest:
        return f"The pattern {pattern.text!r} matched nothing, as the trial printed no number."
    if not pattern.text.endswith(_ANY_TEXT) and any(
        map(Pattern(f"{pattern.text} ...").match, lines)
    ):
        wider = f"{pattern.text} {_ANY_TEXT}"
        return f"The pattern {pattern.text!r} matched no whole line. To pass over further columns, use --parse {wider!r}"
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
    lines = _lines(output)[-500:]
    offers = [Offer(line, text) for line in lines if (text := _pattern_for(line)[0])]
    counts = Counter(offer.pattern for offer in offers)

    def merit(offer: Offer) -> tuple[bool, bool, int]:
        is_score = bool(_SCORE_WORDS.search(offer.pattern))
        return is_score, is_score and bool(_HELD_OUT.search(offer.pattern)), counts[offer.pattern]

    return next(filter(_reads_its_line, sorted(offers, key=merit)[::-1]), None)


def _reads_its_line(offer: Offer) -> bool:
    found = Pattern(offer.pattern).match(offer.line)
    return bool(found and repr(found.values) == repr(_pattern_for(offer.line)[1]))


def _pattern_for(line: str) -> tuple[str, dict[str, float]]:
    """Keep each number that has a name before it, and let `...` stand for what lies between.

    Also return what the pattern should read from this line.
    """
    text, end, values = "", 0, dict[str, float]()
    if counter := re.match(r"\[(\d+)\](?= )", line):  # as XGBoost and LightGBM print their round
        text, end, values = f"[{{{STEP}}}]", counter.end(), {STEP: 0}
    for found in _NAMED.finditer(line):
        words, number, suffix = found["words"].split(), found["number"], found["suffix"] or ""
        is_step = _STEP_WORDS.fullmatch(words[-1]) and number.isdecimal() and not found["opening"]
        words = words[-1:] if is_step else words
        name = STEP if is_step else "_".join(word.removesuffix("'s") for word in words)
        if name in values or name.startswith("trial.") or suffix in numbers.UNCLEAR:
            continue
        between = line[end : found.end("words") - len(" ".join(words))]
        gap = (
            "" if not text else between if re.fullmatch(r"[ ,;:|]+", between) else f" {_ANY_TEXT} "
        )
        text, end = f"{text}{gap}{' '.join(words)}{found['sign']}{{{name}}}", found.end()
        values[name] = numbers.value_of(number, suffix)
    values.pop(STEP, None)
    return text if values else "", values
