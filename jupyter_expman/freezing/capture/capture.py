"""Pickles a function, and notes on the way which definitions, cells and modules went in."""

from __future__ import annotations

import linecache
import marshal
import sys
import types
from typing import Any

from . import bytecode, pickling, unpicklable


class Capture:
    def __init__(self, words: list[str]) -> None:
        self._words = words
        self.definitions: dict[int, Any] = {}
        self.imported: set[str] = set()
        self.cells: dict[str, str] = {}
        self._room = unpicklable.limit_bytes()

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled after the function, this becomes the attempt's `__main__`.
        named = [d for d in self.definitions.values() if pickling.is_current(d)]
        return dict, ([(definition.__qualname__, definition) for definition in named],)

    def dump(self, value: Any, roots: dict[str, Any]) -> bytes:
        capture = self

        class Capturing(pickling.Freezer):
            words = self._words

            def by_value(self, definition: Any, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
                capture.definitions[id(definition)] = definition
                if isinstance(definition, type) and pickling.is_current(definition):
                    # The same in every version, so the parameters and the function share classes.
                    return pickling.with_class_id(reduced, f"expman:{definition.__qualname__}")
                return reduced

            def reducer_override(self, obj: Any) -> Any:
                if isinstance(obj, types.CodeType):
                    return marshal.loads, (marshal.dumps(capture.note_code(obj)),)
                reduced = super().reducer_override(obj)
                if reduced is NotImplemented:
                    capture.note_module(obj)
                return reduced

        sink = unpicklable.Sink(self._room)
        try:
            pickling.dump(value, sink, Capturing)
        except Exception as error:
            raise unpicklable.blame(roots, str(error)) from None
        self._room -= sink.size
        if self._room < 0:
            raise unpicklable.blame(roots, "")
        return sink.getvalue()

    def note_module(self, obj: Any) -> None:
        if isinstance(obj, types.ModuleType):
            self.imported.add(obj.__name__)
        else:
            # An instance brings its class along. Cached functions are stored by name too.
            named = isinstance(obj, type | types.FunctionType) or hasattr(type(obj), "cache_info")
            if named and isinstance(obj.__module__, str):
                self.imported.add(obj.__module__)

    def note_code(self, code: types.CodeType) -> types.CodeType:
        """Keep the code's source. Return the code under a name that means something in a traceback."""
        self.imported.update(bytecode.imports(code))
        lines = linecache.getlines(code.co_filename)
        if not lines:
            return code
        label = _cell_label(code.co_filename)
        if self.cells.setdefault(label, "".join(lines)) != "".join(lines):
            label = code.co_filename
            self.cells[label] = "".join(lines)
        return bytecode.renamed(code, label)


def _cell_label(filename: str) -> str:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    label = shell.compile.format_code_name(filename) if shell else None
    return " ".join(label) if label else filename
