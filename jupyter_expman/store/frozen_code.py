"""The files of one frozen version of a function."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from .. import files
from ..model.manifest import Manifest


class Code:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.function_file = path / "function.pkl"
        self.manifest_file = path / "manifest.json"

    def included_file(self, index: int) -> Path:
        return self.path / "included" / str(index)

    def copies(self, manifest: Manifest) -> dict[str, Path]:
        """Return the copy of each included file, by the original's path."""
        return {path: self.included_file(number) for number, path in enumerate(manifest.included)}

    def write(self, manifest: Manifest, function: bytes, other: Code | None = None) -> None:
        files.write(self.function_file, function, durable=True)
        for index, original in enumerate(manifest.included):
            source = other.included_file(index) if other else Path(original)
            files.write(self.included_file(index), source.read_bytes(), durable=True)
        files.write_json(self.manifest_file, asdict(manifest), durable=True)

    def manifest(self) -> Manifest:
        fields = files.read_json(self.manifest_file) or {}
        files.check_known(self.manifest_file, Manifest, fields)
        try:
            return Manifest(**fields)
        except TypeError:
            raise files.DamagedError(
                f"{self.manifest_file} is missing or damaged. Restore it from a backup, "
                "or resume the run with the function given again."
            ) from None
