"""Fits a manifest to a place other than the one where it was made."""

from __future__ import annotations

import ntpath
import posixpath
from dataclasses import replace

from ...model.manifest import FrozenModule, Manifest


def moved(manifest: Manifest, workdir: str) -> Manifest:
    """Let each path stand to `workdir` as it stood to the notebook's folder."""
    paths = posixpath if manifest.workdir.startswith("/") else ntpath

    def there(path: str) -> str:
        try:
            parts = paths.relpath(path, manifest.workdir).split(paths.sep)
        except ValueError:  # empty, or on another drive
            return path
        return posixpath.normpath(posixpath.join(workdir, *parts))

    def module_there(module: FrozenModule) -> FrozenModule:
        dirs = module["package_dirs"]
        return {
            **module,
            "path": there(module["path"]),
            "package_dirs": dirs and [*map(there, dirs)],
        }

    return replace(
        manifest,
        workdir=workdir,
        modules={name: module_there(module) for name, module in manifest.modules.items()},
        included=[there(path) for path in manifest.included],
        sys_path=[there(p) if p in manifest.own_path else p for p in manifest.sys_path],
        own_path=[there(path) for path in manifest.own_path],
    )


def without_libraries(manifest: Manifest) -> Manifest:
    """Another Python must import its own libraries, even where it can see the kernel's."""
    return replace(manifest, sys_path=manifest.own_path)
