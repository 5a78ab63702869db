"""The files of one frozen version of a function."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from .. import files
from ..model.manifest import SCRIPT_MODULE, Manifest
from . import permissions

PRIVATE_MODULES = "private.json"  # the source of the modules that only their owner may read
WITHHELD = ".withheld"  # after a copy's name: an archive has left that copy out
_UNREADABLE = 'raise ImportError("Only the owner of the run has the frozen copy of this module.")\n'


class Code:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.function_file = path / "function.pkl"
        self.manifest_file = path / "manifest.json"
        self.manifest_files = self.manifest_file, path / PRIVATE_MODULES

    def included_file(self, index: int) -> Path:
        return self.path / "included" / str(index)

    def copies(self, manifest: Manifest) -> dict[str, Path]:
        """Return the copy of each included file, by the original's path."""
        names = set(files.names_in(self.path / "included") if manifest.included else ())
        return {
            path: self.included_file(number)
            for number, path in enumerate(manifest.included)
            if f"{number}{WITHHELD}" not in names
        }

    def write(self, manifest: Manifest, function: bytes, other: Code | None = None) -> None:
        """No copy is more open than its original, or than the copy that `other` has."""
        files.write(self.function_file, b"")  # for now, it shows how open a usual file is
        originals = other.copies(manifest) if other else {p: Path(p) for p in manifest.included}
        for index, path in enumerate(manifest.included):
            if original := originals.get(path):
                mode = permissions.mode_for_copy(original, self.path)
                files.write(self.included_file(index), original.read_bytes(), True, mode)
            else:
                files.write(Path(f"{self.included_file(index)}{WITHHELD}"), b"", durable=True)
        fields, hidden, mode = asdict(manifest), {}, files.OPEN
        for name, module in fields["modules"].items():
            allowed = self._mode_of(name, module["path"], other)
            if name != SCRIPT_MODULE and permissions.is_closed(allowed, self.function_file):
                hidden[name], module["source"] = module["source"], _UNREADABLE
            else:
                mode &= allowed
        if hidden:
            files.write_json(self.path / PRIVATE_MODULES, {"modules": hidden}, True, files.PRIVATE)
        # A notebook's pickle has its cells.
        files.write(self.function_file, function, True, mode if manifest.is_script else files.OPEN)
        files.write_json(self.manifest_file, fields, True, mode)

    def _mode_of(self, name: str, path: str, other: Code | None) -> int:
        if other:
            is_hidden = name in other._private_sources()
            return (
                files.PRIVATE
                if is_hidden
                else permissions.mode_for_copy(other.manifest_file, self.path)
            )
        return (
            permissions.mode_for_copy(Path(path), self.path) if os.path.isfile(path) else files.OPEN
        )

    def _private_sources(self) -> dict[str, str]:
        with suppress(PermissionError):
            return dict((files.read_json(self.path / PRIVATE_MODULES) or {}).get("modules", {}))
        return {}

    def manifest(self) -> Manifest:
        fields = files.read_json(self.manifest_file) or {}
        files.check_known(self.manifest_file, Manifest, fields)
        hidden = [n for n, m in fields.get("modules", {}).items() if m["source"] == _UNREADABLE]
        sources = self._private_sources() if hidden else {}
        for name in sources.keys() & hidden:
            fields["modules"][name]["source"] = sources[name]
        try:
            return Manifest(**fields)
        except TypeError:
            raise files.DamagedError(
                f"{self.manifest_file} is missing or damaged. Restore it from a backup, "
                "or resume the run with the function given again."
            ) from None
