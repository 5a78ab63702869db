"""What a worker knows about the run that it serves."""

from __future__ import annotations

from dataclasses import dataclass

from ..model import events as ev
from ..model.manifest import Manifest
from ..model.spec import RunSpec
from ..store.code import Code
from ..store.job_folder import JobFolder


@dataclass(frozen=True)
class Assignment:
    folder: JobFolder
    spec: RunSpec
    launch: ev.Launched
    code: Code
    manifest: Manifest

    @classmethod
    def read(cls, folder: JobFolder, chapter: int) -> Assignment:
        launch = folder.read_launch(chapter)
        code = Code(folder.version_dir(launch.version))
        return cls(folder, folder.read_spec(), launch, code, code.manifest())
