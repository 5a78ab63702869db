"""What a worker knows about the run that it serves, and what its command line tells it."""

from __future__ import annotations

import os
import platform
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from .. import shared_disk
from ..clusters.hardware import Share
from ..clusters.runtime import CHILDREN
from ..freezing.restore import included, relocation, restore
from ..link.messages import Start
from ..log import logged
from ..model import events as ev
from ..model.manifest import Manifest, minor
from ..model.spec import RunSpec
from ..store import claim_upkeep
from ..store.claims import Claim
from ..store.frozen_code import Code
from ..store.job_folder import JobFolder
from ..store.layout import TRIALS, files_name
from .own_files.paths import Paths
from .patches import children, log_mirrors

_CLOCKS_DIFFER_S = 900.0  # at most, between the notebook's host and the file server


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
        if launch.profile.keys() & {"ssh", "workdir"} or launch.workdir != manifest.workdir:
            manifest = relocation.moved(manifest, launch.workdir)
        if launch.profile.keys() & {"ssh", "python"}:
            manifest = relocation.without_libraries(manifest)
        return cls(folder, folder.read_spec(), launch, code, manifest, str(folder.runtime(chapter)))

    def enter(self) -> None:
        """Make this process the place where the function was frozen."""
        copies = self.code.copies(self.manifest)
        changed = included.changed(copies)
        stamps = {path: included.stamp(path) for path in self.manifest.guessed_files}
        os.environ[children.STAMPS] = " ".join(map(str, stamps.values()))
        restore.enter(self.manifest, self.launch.workdir, copies, stamps, is_changed=bool(changed))

    @cached_property
    def frozen_files(self) -> dict[str, Path]:
        """The copies of those that are no Python source, by where compiled code finds their originals."""
        copies = self.code.copies(self.manifest).items()
        return {os.path.realpath(path): copy for path, copy in copies if not path.endswith(".py")}

    def paths(self, order: Start) -> Paths:
        job_folder, workdir = self._real_folders
        owner = files_name(order.trial, order.restarts)
        home = self.folder.home(order.home).path.relative_to(self.folder.path) if order.home else ""
        own_dir = os.path.join(job_folder, home, TRIALS, owner)
        root, since = self._claims
        shared, me = self.launch.options.get("shared", []), self._me._replace(owner=owner)
        has_mirrors = self.spec.capture and not order.rank
        mirrors = log_mirrors.folder_of(self.folder, order.trial, order.attempt) * has_mirrors
        rank, ranks = order.rank, order.ranks
        return Paths(me, root, workdir, own_dir, rank, ranks, since, shared, self._may_lag, mirrors)

    @cached_property
    def _me(self) -> Claim:
        places = self._real_folders[0], self.folder.marker().get("downloads", "")
        return Claim("", self.spec.uid, self.launch.chapter, self.manifest.name, *places)

    @cached_property
    def _claims(self) -> tuple[str, float]:
        """Return where they are, and a time before which no trial has written a file."""
        root = Path(os.path.realpath(claim_upkeep.root_of(self.folder.path)))
        return str(root), min(self.spec.created, claim_upkeep.begun_at(root)) - _CLOCKS_DIFFER_S

    @cached_property
    def _may_lag(self) -> bool:
        return shared_disk.may_lag(Path(self.launch.workdir))

    @cached_property
    def _real_folders(self) -> tuple[str, str]:
        return os.path.realpath(self.folder.path), os.path.realpath(self.launch.workdir).rstrip("/")

    def unfrozen(self, names: Iterable[str]) -> list[str]:
        """Warn of those among these imported modules that are the user's, and newer than the run."""
        paths = (
            getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            for name in names
            if name not in self.manifest.modules
        )
        theirs = sorted(
            path
            for path in paths
            if isinstance(path, str)
            and path.startswith(f"{self.launch.workdir}/")
            and not path.startswith(f"{self.folder.path}/")
            and "-packages/" not in path
            and path not in self.manifest.included
        )
        with logged("check which modules were edited", OSError):
            return [
                f"{os.path.relpath(path, self.launch.workdir)} changed after the run was submitted, and the trial ran the changed file. "
                "The file is not frozen, because no import statement names it. "
                "To freeze it, name it in `include`."
                for path in theirs
                if os.path.getmtime(path) > os.path.getmtime(self.code.function_file)
            ]
        return []

    def variables(self) -> dict[str, str]:
        """Return those that give a Python started by a trial this package and the frozen modules."""
        # That Python may lack this package, or have another version. The run's own comes first.
        entries = [f"{self.runtime}/{CHILDREN}", self.runtime, os.environ.get("PYTHONPATH")]
        return {
            children.VARIABLE: f"{self.code.path}\n{self.manifest.workdir}",
            children.CAPTURES: "1" * self.spec.capture,
            "PYTHONPATH": os.pathsep.join(filter(None, entries)),
        }

    def wrong_python(self) -> str | None:
        """Say so if this Python cannot load the function."""
        frozen_by, this = self.manifest.python_version, platform.python_version()
        if not self.manifest.has_code or minor(frozen_by) == minor(this):
            return None
        return (
            f"{self.manifest.name} was compiled by Python {frozen_by}, but the workers' Python ({sys.executable}) is {this}. "
            f"Set `python` in the profile to a Python {minor(frozen_by)}. "
            "Or move the function and all that it uses into a .py file, and import it from there. "
            "That works with any version."
        )


@dataclass(frozen=True)
class Arguments:
    work: Assignment
    job_id: str
    worker: str  # its name in the job; a replacement has another
    address: str  # of its job; of a rank, that of its leader
    rank: int
    share: Share | None  # of the node, if it has to pick its own cores and GPUs
    deadline: float | None  # on the monotonic clock; a rank leaves that to its leader

    @classmethod
    def read(cls, folder: str, chapter: str, *words: str) -> Arguments:
        told = dict(word.split("=", 1) for word in words)
        work = Assignment.read(JobFolder(Path(folder)), int(chapter))
        launch = work.launch.sized(told.get("size", ""))
        devices = told["devices"].split(",") if "devices" in told else launch.devices
        launch = replace(launch, cores=int(told.get("cores", launch.cores)), devices=devices)
        return cls(
            replace(work, launch=launch),
            told["job"],
            told["worker"],
            told["to"],
            int(told.get("rank", 0)),
            Share(int(told["place"]), int(told["of"])) if "place" in told else None,
            # The job's clock is this node's too.
            deadline_in(float(told["ends"]) - time.time(), launch) if "ends" in told else None,
        )


def deadline_in(left_s: float, launch: ev.Launched) -> float:
    """Return when an attempt must be over, leaving a moment to report it."""
    return time.monotonic() + left_s - launch.report_margin_s
