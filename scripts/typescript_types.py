"""Writes the view's TypeScript types and shared constants from their Python originals.

With `--check` it writes nothing, and fails if the file is out of date.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import NotRequired, get_type_hints, is_typeddict

from jupyter_expman import __version__
from jupyter_expman.store.table import Kind
from jupyter_expman.views.analysis import colors, curves
from jupyter_expman.views.protocol import reply_types, requests, routes
from jupyter_expman.views.report import contents, formats

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "labextension/src/view/protocol.generated.ts"
COMMAND = "python -m scripts.typescript_types"

CONSTANTS = {
    "VERSION": __version__,
    "READ_REQUESTS": [name for name, route in routes.ROUTES.items() if route.permission == "read"],
    "MAX_PLOTTED_TRIALS": requests.MAX_PLOTTED_TRIALS,
    "COLORS": colors.COLORS,
    "MAX_FETCHED_FIGURES": requests.MAX_FETCHED_FIGURES,
    "LOG_FROM_RATIO": curves.LOG_FROM_RATIO,
    "REPORT_MIME_TYPE": formats.MIME_TYPE,
    "REPORT_FORMAT": contents.FORMAT,
}
# An alias has no name at run time. These keep theirs, and the others are spelled out.
ALIASES: dict[Any, str] = {
    reply_types.Axis: "Axis",
    reply_types.BatchMode: "BatchMode",
    reply_types.Bundle: "Bundle",
    reply_types.Scored: "Scored",
    reply_types.Value: "Value",
    requests.Loadable: "Loadable",
    Kind: "Kind",
}
SCALARS = {str: "string", int: "number", float: "number", bool: "boolean", NoneType: "null"}


def union(members: Iterable[str]) -> str:
    return " | ".join(dict.fromkeys(members))


class Declarations:
    """Translates types, and collects the declarations of those that have a name."""

    def __init__(self) -> None:
        self.by_name: dict[str, str] = {}

    def type_of(self, hint: Any) -> str:
        if hint not in ALIASES and not is_typeddict(hint) and not isinstance(hint, type(Enum)):
            return self._spelled_out(hint)
        name: str = ALIASES.get(hint) or hint.__name__
        if name not in self.by_name:
            doc = f"/** {hint.__doc__} */\n" if is_typeddict(hint) and hint.__doc__ else ""
            self.by_name[name] = f"{doc}export type {name} = {self._spelled_out(hint)};"
        return name

    def _spelled_out(self, hint: Any) -> str:
        origin, members = get_origin(hint), get_args(hint)
        if hint in SCALARS:
            return SCALARS[hint]
        if hint == requests.IntegerOrText:
            return "number | string"
        if origin in (Annotated, NotRequired):
            return self.type_of(members[0])
        if origin in (Union, UnionType):
            return union(map(self.type_of, members))
        if origin is Literal:
            return union(map(json.dumps, members))
        if origin is list:
            return f"({self.type_of(members[0])})[]"
        if origin is tuple:
            return f"[{', '.join(map(self.type_of, members))}]"
        if origin is dict:
            record = f"Record<{self.type_of(members[0])}, {self.type_of(members[1])}>"
            return record if members[0] is str else f"Partial<{record}>"
        if is_typeddict(hint):
            return self._object(get_type_hints(hint, include_extras=True), hint.__required_keys__)
        if isinstance(hint, type) and issubclass(hint, BaseModel):
            fields = hint.model_fields
            required = [name for name, field in fields.items() if field.is_required()]
            return self._object({name: f.annotation for name, f in fields.items()}, required)
        if isinstance(hint, type) and issubclass(hint, Enum):
            return union(json.dumps(member.value) for member in hint)
        raise TypeError(f"{hint!r} has no TypeScript type here. Use a more exact type, or add it.")

    def _object(self, fields: dict[str, Any], required: Iterable[str]) -> str:
        lines = [
            f"{name}{'' if name in required else '?'}: {self.type_of(hint)};"
            for name, hint in fields.items()
        ]
        return f"{{{' '.join(lines)}}}" if lines else "Record<string, never>"


def typescript() -> str:
    declarations = Declarations()
    listed = "\n".join(
        f"{name}: [{declarations.type_of(route.request)}, {declarations.type_of(route.reply)}];"
        for name, route in routes.ROUTES.items()
    )
    for hint in (reply_types.RunHeading, reply_types.Update, reply_types.Report):
        declarations.type_of(hint)
    parts = [
        f"// Do not edit. `{COMMAND}` writes this from jupyter_expman/views/,\n"
        "// where reply_types/ and requests.py explain the fields.",
        *(f"export const {name} = {json.dumps(value)};" for name, value in CONSTANTS.items()),
        f"/** Each request's arguments, and its reply. */\nexport interface Requests {{{listed}}}",
        *declarations.by_name.values(),
    ]
    prettier = [str(ROOT / "node_modules/.bin/prettier"), "--stdin-filepath", str(TARGET)]
    return subprocess.check_output(prettier, input="\n\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        TARGET.write_text(typescript(), "utf-8")
    elif TARGET.read_text("utf-8") != typescript():
        sys.exit(f"{TARGET.relative_to(ROOT)} is out of date. Run `{COMMAND}`.")
