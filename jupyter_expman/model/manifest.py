"""All that is recorded about one frozen version of a function, besides its pickle."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypedDict


class FrozenModule(TypedDict):
    path: str  # where it was; empty for a namespace package
    source: str
    package_dirs: list[str] | None


@dataclass(frozen=True)
class Manifest:
    name: str
    source: str
    signature: str
    takes_trial: bool
    takes_seed: bool
    python_version: str
    workdir: str
    sys_path: list[str]
    cells: dict[str, str]  # the text of each cell or script that a pickled function came from
    modules: dict[str, FrozenModule]
    libraries: list[str]  # the installed modules that it imports
    included: list[str]  # absolute paths; the copy of the nth is included/<n>
    versions: dict[str, str]
    git: dict[str, Any] | None
    warnings: list[str]
    has_code: bool = True  # its pickles hold bytecode, which only the same Python can run
    own_path: list[str] = field(default_factory=list)  # the part of `sys_path` that is the user's
