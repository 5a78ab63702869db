"""A trial's parameters on their way through one process's command line.

The program starts with a word for each, such as `--lr=0.1`. When it calls a parser that we know,
those words are written again as that parser takes them, and what it returns is checked.
"""

from __future__ import annotations

import io
import linecache
import os
import re
import shlex
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ....model import secrets
from ....model.errors import ScriptFailedError, suggest
from ....model.units import first_few
from ....receipts import pipe
from ....receipts.last_words import last_words
from . import values

SEED = "seed"  # which is the trial's too, so a program need not take it
# These read a command line only to keep it, or to start the same program again.
_RECORDERS = {"wandb", "mlflow", "comet_ml", "clearml", "neptune", "multiprocessing", "lightning"}
_RECORDERS |= {"json", "yaml", "shlex", "pprint"}
_JOINING = re.compile(r"""['"]\s*\.join\((sys\.)?argv""")
_RECORDERS |= {"transformers", "absl", "ml_collections"}  # which hand it to a parser that we know


@dataclass(eq=False)
class Slot:
    """One parameter's place on a command line."""

    name: str
    key: str  # what the program calls it
    value: Any
    words: list[str]
    is_ours: bool = True  # or else the user wrote the words, around a {name}
    earlier: list[list[str]] = field(default_factory=list)  # its words before a parser took it

    @property
    def is_option(self) -> bool:
        """Whether it is `--key`, and not `key=`, which only a configuration reads."""
        return bool(self.earlier) or not self.words or self.words[0].startswith("-")

    def is_called(self, *names: str) -> bool:
        return self.key.replace("-", "_") in (n.lstrip("-").replace("-", "_") for n in names)

    def place_in(self, args: list[str]) -> slice | None:
        for words in sorted(filter(None, [self.words, *self.earlier]), key=len, reverse=True):
            for start in reversed(range(len(args) - len(words) + 1)):
                if args[start : start + len(words)] == words:
                    return slice(start, start + len(words))
        return None


def without(args: Iterable[str], slots: Iterable[Slot]) -> list[str]:
    rest = list(args)
    for slot in sorted(slots, key=lambda slot: -len(slot.words)):  # one may hold another's word
        if place := slot.place_in(rest):
            del rest[place]
    return rest


def unseen(words: Sequence[str]) -> list[str]:
    """Copy the words, without that counting as the program's look at them."""
    return list.copy(words) if isinstance(words, list) else list(words)


class Watched(list[str]):
    """Words that tell when the program reads them itself, as a parser that we do not know does."""

    def __init__(self, words: list[str], seen: Callable[[], None], first: int = 0) -> None:
        super().__init__(words)
        self._seen, self._first = seen, first

    def _note(self) -> None:
        frame = sys._getframe(2)
        is_recorded = frame.f_globals.get("__name__", "").partition(".")[0] in _RECORDERS
        # A program that joins the words only logs them. No call on the list tells that from a loop.
        if not (
            is_recorded
            or _JOINING.search(linecache.getline(frame.f_code.co_filename, frame.f_lineno))
        ):
            self._seen()

    def __getitem__(self, index: Any) -> Any:
        if len(self) > self._first and index not in (self._first - 1, slice(self._first)):
            self._note()
        return super().__getitem__(index)

    def __iter__(self) -> Iterator[str]:
        self._note()
        return super().__iter__()

    def __add__(self, other: Any) -> Any:
        self._note()
        return super().__add__(other)

    def __radd__(self, other: list[str]) -> list[str]:
        self._note()
        return other + unseen(self)

    def pop(self, index: Any = -1) -> str:
        self._note()
        return super().pop(index)

    def copy(self) -> list[str]:
        self._note()
        return unseen(self)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        self._note()
        return list, (unseen(self),)


class Delivery:
    def __init__(self, program: str, slots: list[Slot], folder: Callable[[], str]) -> None:
        self.program, self.slots, self.folder = program, slots, folder
        self.is_busy = False  # a parser that is at work may call another
        self._taken: set[str] = set()
        self.passed_on: list[str] | None = None
        self.lacking: dict[str, str] = {}  # by parameter, the words for a parser's lack of it

    def offer(self) -> None:
        """Begin to watch this process's command line."""
        names = [slot.name for slot in self.slots if slot.name != SEED]
        pipe.tell(["offered", os.getpid(), self.program, names])
        sys.argv = Watched(unseen(sys.argv), self._read_by_hand, 1) if names else unseen(sys.argv)

    def _read_by_hand(self) -> None:
        pipe.tell(["taken", *(slot.name for slot in self.slots)])
        if isinstance(sys.argv, Watched):
            sys.argv._seen = lambda: None

    def withdraw(self) -> None:
        """This program is a launcher, which passes the words on to another."""
        pipe.tell(["offered", os.getpid(), self.program, []])
        self.slots, sys.argv = [], unseen(sys.argv)
        self.is_busy = True

    def turn(self, args: Sequence[str] | None) -> Turn | None:
        """Return None if these words are not the trial's, but some that the program made up."""
        argv = unseen(sys.argv)[1:]
        words = argv if args is None else unseen(args)
        is_ours = words in (argv, self.passed_on) or any(s.place_in(words) for s in self.slots)
        if self.is_busy or not is_ours:
            return None
        return Turn(self, self.before_turn(words))

    def before_turn(self, words: list[str]) -> list[str]:
        return words

    def is_due(self, slot: Slot) -> bool:
        return slot.name not in self._taken

    def took(self, slots: list[Slot], *, is_last: bool) -> None:
        self._taken.update(slot.name for slot in slots)
        pipe.tell(["taken", *(slot.name for slot in slots)])
        if not any(self.is_due(slot) and slot.name != SEED for slot in self.slots):
            sys.argv = unseen(sys.argv)

    def pass_on(self, words: list[str]) -> list[str]:
        """Return the words that a parser leaves to the program."""
        self.passed_on = words
        names = [slot.name for slot in self.slots if slot.place_in(words)]
        return Watched(words, lambda: pipe.tell(["taken", *names])) if names else words

    def end(self, error: BaseException | None) -> None:
        """The program is over. Its error may be about a word that its parser left to it."""
        for slot in filter(self.is_due, self.slots) if error else ():
            if slot.name in self.lacking and slot.words[0] in str(error):
                self.fail(self.lacking[slot.name])
            # ml_collections reads its fields from the command line as early as its flag is defined.
            if isinstance(error, AttributeError | KeyError) and _is_from(
                error, "ml_collections.config_flags"
            ):
                said = " ".join(str(error).replace("\\n", " ").replace("\\", "").split())
                if repr(slot.key.rpartition(".")[2]) in said:
                    self.fail(f"has no argument {slot.key!r}. {said}")

    def fail(self, text: str) -> NoReturn:
        pipe.tell(["mismatch", text := f"{self.program} {secrets.redacted(text)}"[:2000]])
        raise ScriptFailedError(text) from None


def _is_from(error: Any, package: str) -> bool:
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(frame.f_globals.get("__package__") == package for frame in frames)


class Turn:
    """One call of a parser."""

    def __init__(self, delivery: Delivery, args: list[str]) -> None:
        self._delivery, self._args = delivery, args
        self.folder = delivery.folder
        self.slots = [
            slot
            for slot in delivery.slots
            if slot.place_in(args)
            or not slot.words
            or (slot.name == SEED and delivery.is_due(slot))
        ]
        self.fixed = without(args, self.slots)
        self.written: list[Slot] = []
        self.withheld: list[Slot] = []

    def write(self, slot: Slot, words: list[str]) -> None:
        slot.earlier, slot.words = [slot.words, *slot.earlier], words
        self.written.append(slot)

    def lacks(self, slot: Slot, known: Iterable[str], *, is_strict: bool, advice: str = "") -> None:
        """The parser has no such argument. What the user wrote stays as it is."""
        if slot.is_ours and slot.is_option:
            self.withheld.append(slot)
        elif is_strict:
            return
        if slot.name != SEED and self._delivery.is_due(slot):
            names = list(dict.fromkeys(known))
            text = f"has no argument {slot.key!r}.{suggest(slot.key, names)} It takes: {first_few(names, 40) or 'none'}.{advice}"
            if is_strict:
                self._delivery.fail(text)
            self._delivery.lacking[slot.name] = text
            pipe.tell(["hint", slot.name, f"{self._delivery.program} {text}"])

    @property
    def kept(self) -> list[str]:
        """The words that are not written again."""
        return without(self._args, [*self.written, *self.withheld])

    @property
    def left_over(self) -> list[str]:
        return [word for slot in self.withheld if slot.name != SEED for word in slot.words]

    def show(self, line: list[str], *, is_last: bool = True) -> list[str]:
        """Put the new words into `sys.argv`, from where programs log them or start themselves again."""
        argv = unseen(sys.argv)
        if argv[1:] == self._args:
            argv[1:] = line + [w for s in self.withheld if not is_last for w in s.words]
        else:
            for slot in self.written:
                if place := slot.place_in(argv):
                    argv[place] = slot.words
        sys.argv[:] = argv
        return line

    @contextmanager
    def parsing(self, *errors: type[BaseException]) -> Iterator[None]:
        """Turn the parser's refusal, which is an exit or one of these errors, into the trial's."""
        said, self._delivery.is_busy = io.StringIO(), True
        try:
            with redirect_stderr(_Tee(sys.stderr, said)):
                yield
        except SystemExit as end:
            if not end.code:
                raise
            _, found, after = said.getvalue().rpartition("error:")  # which follows the usage
            self.refused(" ".join(after.split())[:500] if found else last_words(said.getvalue()))
        except errors as error:
            self.refused(str(error))
        finally:
            self._delivery.is_busy = False

    def refused(self, why: str) -> NoReturn:
        line = shlex.join(
            f"{slot.key}=…" if secrets.is_secret(slot.name, slot.value) else word
            for slot in self.written
            for word in slot.words
        )
        self._delivery.fail(
            f"refuses its arguments: {why.strip().rstrip('.')}. It was given: {line or 'none'}"
        )

    def check(self, slot: Slot, got: Any, *, is_converted: bool = False) -> None:
        value = slot.value
        if got is values.MISSING or values.is_same(got, value):
            return
        if not (is_converted and values.may_stand_for(got, value)):
            self.cannot(slot, got)

    def cannot(self, slot: Slot, got: Any) -> NoReturn:
        if secrets.is_secret(slot.name, slot.value):
            self._delivery.fail(f"does not get {slot.name} as it was given.")
        how = f"from {shlex.join(slot.words)}" if slot.words else "which is its default"
        self._delivery.fail(
            f"cannot be given {slot.name}={slot.value!r}. It gets {got!r}, {how}. "
            "Leave that value out, or change the argument."
        )

    def end(self, *, is_last: bool = True) -> None:
        left = [] if is_last else self._delivery.passed_on or []
        own = [
            s
            for s in self.slots
            if s in self.written or not (s in self.withheld or s.place_in(left))
        ]
        self._delivery.took(own, is_last=is_last)


class _Tee:
    """A handler that is set up during the parsing keeps this for good, so it still is the stream."""

    def __init__(self, stream: Any, copy: io.StringIO) -> None:
        self._stream, self._copy = stream, copy

    def write(self, text: str) -> Any:
        if self._copy.tell() < 1 << 20:
            self._copy.write(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


active: list[Delivery] = []  # of this process, if it has one


def turn(args: Sequence[str] | None) -> Turn | None:
    return active[-1].turn(args) if active else None
