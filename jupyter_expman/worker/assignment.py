"""What a worker knows about the run that it serves."""

from __future__ import annotations

import os
import platform
import sys
from dataclasses import dataclass

from ..clusters.runtime import CHILDREN
from ..freezing import relocation, restore
from ..model import events as ev
from ..model.manifest import Manifest, minor
from ..model.spec import RunSpec
from ..store.frozen_code import Code
from ..store.job_folder import JobFolder
from . import children


@dataclass(frozen=True)
class Assignment:
    folder: JobFolder
    spec: RunSpec
    launch: ev.Launched
    code: Code
    manifest: Manifest
    runtime: str  # the path of the run's copy of this package

    @classmethod
    def read(cls, folder: JobFolder, chapter: int) -> Assignment:
        launch = folder.read_launch(chapter)
        code = Code(folder.version_dir(launch.version))
        manifest = code.manifest()
        if launch.profile.keys() & {"ssh", "workdir"}:
            manifest = relocation.moved(manifest, launch.workdir)
        if launch.profile.keys() & {"ssh", "python"}:
            manifest = relocation.without_libraries(manifest)
        return cls(folder, folder.read_spec(), launch, code, manifest, str(folder.runtime(chapter)))

    def enter(self) -> list[str]:
        """Make this process the place where the function was frozen. Return any warnings."""
        copies = {path: self.code.included_file(n) for n, path in enumerate(self.manifest.included)}
        # Over SSH, the originals are on another machine.
        is_near = "ssh" not in self.launch.profile
        warnings = restore.edited(self.manifest, copies) if copies and is_near else []
        restore.enter(self.manifest, self.launch.workdir, copies)
        return warnings

    def variables(self) -> dict[str, str]:
        """Return those that give a Python started by a trial this package and the frozen modules."""
        # That Python may lack this package, or have another version. The run's own comes first.
        found, entries = {}, [self.runtime, os.environ.get("PYTHONPATH")]
        if self.manifest.modules:
            found[children.VARIABLE] = f"{self.code.path}\n{self.manifest.workdir}"
            entries.insert(0, f"{self.runtime}/{CHILDREN}")
        return {**found, "PYTHONPATH": os.pathsep.join(filter(None, entries))}

    def wrong_python(self) -> str | None:
        """Say so if this Python cannot load the function."""
        frozen_by, this = self.manifest.python_version, platform.python_version()
        if not self.manifest.has_code or minor(frozen_by) == minor(this):
            return None
        return (
            f"{self.manifest.name} was compiled by Python {frozen_by}, and the workers' Python "
            f"({sys.executable}) is {this}. Set `python` in the profile to a Python "
            f"{minor(frozen_by)}; or move the function, with all that it uses, into a .py "
            "file and import it from there, which works with any version."
        )
