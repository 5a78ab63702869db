"""The paths that a job folder and a run's folder in the project store have in common."""

from __future__ import annotations

import re
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..model import events as ev
from ..model.spec import Objective, RunSpec
from . import private, records
from .transport import HERE, Transport

STORE_NAME = "expman_runs"
CONFIG_DIR = "config_file"  # in `trial.dir`, with its copy of that file
TRIALS = "trials"
MOVED = "moved"
LENT = "lent"  # in an evaluation's job folder: what it scores, if that was on another machine
ADDED_OBJECTS = "objects"  # beside objects.pkl: one such file for each extension that has any
FILES = "files"  # the folder that a trial has as its `dir`
RESTART = "restart-"  # and a number: the folder that has the `dir` of that restart
INDEX = "index.json"  # of the parts of a checkpoint
TOMBSTONE = "deleted"
MIRRORED = "mirrored.json"
# These tell of one project's copy of a run, and not of the run.
OF_ONE_COPY = ("refreshed.json", "table", "variables.json", MIRRORED, "origin.json", TOMBSTONE)
_OURS = re.compile(
    r"\d+\.(metrics|usage|log|middle|tail|output|exit|figures|steps)|restart-\d+|checkpoint-\d+(\.pkl|\.ranks)?"
)


@lru_cache(maxsize=4096)
def _below(folder: Path, relative: str) -> Path:
    """Joining paths takes longer than most of what is then done with them."""
    return folder / relative


def attempt_name(trial: int, attempt: int, suffix: str) -> str:
    """The suffixes are metrics, usage, log, middle, tail, output, exit, and the folders figures and steps."""
    return f"trials/{trial:d}/{attempt:d}.{suffix}"


def files_name(trial: int, restarts: int) -> str:
    """A restart begins in an empty folder, and the result before it stays whole."""
    return f"{trial:d}/{RESTART}{restarts:d}/{FILES}" if restarts else f"{trial:d}/{FILES}"


def is_own(name: str, restarts: int = 0) -> bool:
    """Tell whether a name beside `trial.dir` is the trial's own work, and not our record of it.

    Before format 3, each restart set the downloaded files aside there.
    """
    return not _OURS.fullmatch(name) and name not in (f"{FILES}-{n}" for n in range(restarts))


def is_downloaded(name: str) -> bool:
    """Tell whether only Download copies this of a trial's folder."""
    return is_own(name) or not name[0].isdigit() or name.endswith((".output", ".middle"))


class Layout:
    """Both folders use the same relative paths, so a copy from one to the other needs no map."""

    def __init__(self, path: Path, transport: Transport = HERE) -> None:
        self.path, self.transport = path, transport
        self.call = transport.call
        self._trials = f"{path}/{TRIALS}"
        self.objects_file = path / "objects.pkl"

    def __str__(self) -> str:
        host = self.transport.host
        return f"{host}:{self.path.as_posix()}" if host else str(self.path)

    @property
    def added_objects_dir(self) -> Path:
        return self.path / ADDED_OBJECTS

    @property
    def variables_file(self) -> Path:
        return self.path / "variables.json"

    @property
    def trials_dir(self) -> Path:
        return _below(self.path, TRIALS)

    @property
    def clash_file(self) -> Path:
        """Of an evaluation: the names that it returned, and that the table has already."""
        return self.path / "clash"

    @property
    def spec_file(self) -> Path:
        return self.path / "run.json"

    @property
    def code_dir(self) -> Path:
        return self.path / "code"

    def version_dir(self, version: int) -> Path:
        return self.code_dir / str(version)

    @property
    def journal_dir(self) -> Path:
        return _below(self.path, "journal")

    def chapter_dir(self, chapter: int) -> Path:
        return _below(self.path, f"journal/{chapter:d}")

    def segment(self, chapter: int, generation: int) -> Path:
        return _below(self.path, f"journal/{chapter:d}/{generation:d}/events")

    def launch_dir(self, chapter: int) -> Path:
        return _below(self.path, f"launches/{chapter:d}")

    def script(self, chapter: int, role: ev.Role, size: str = "") -> Path:
        return self.launch_dir(chapter) / f"{role}{size and '-'}{size}.sh"

    def notified_mark(self, chapter: int) -> Path:
        """Whoever makes this folder runs the `notify` command."""
        return self.launch_dir(chapter) / "notified"

    def packages_file(self, chapter: int) -> Path:
        """What the workers' Python has installed, where that is not the one that submitted."""
        return self.launch_dir(chapter) / "packages.json"

    def job_logs_dir(self, chapter: int) -> Path:
        return self.launch_dir(chapter) / "logs"

    def job_log(self, chapter: int, role: ev.Role, job_id: str) -> Path:
        return self.job_logs_dir(chapter) / f"{role}-{job_id}.log"

    def job_usage(self, chapter: int, job_id: str, part: str) -> Path:
        """Beside the logs, so that a refresh copies it with them."""
        return self.job_logs_dir(chapter) / f"usage-{job_id}-{part}.json"

    @staticmethod
    def job_of_usage(path: Path) -> tuple[str, str]:
        """Return the job, and its part."""
        job_id, _, part = path.stem.removeprefix("usage-").rpartition("-")
        return job_id, part

    def trial_dir(self, trial: int) -> Path:
        return _below(self.path, f"trials/{trial:d}")

    def in_trial(self, trial: int, name: str = "") -> str:
        """As text, for a worker: making `Path`s would take a sixth of its time for a short trial."""
        return f"{self._trials}/{trial}/{name}"

    def attempt_file(self, trial: int, attempt: int, suffix: str) -> Path:
        return _below(self.path, attempt_name(trial, attempt, suffix))

    def files_dir(self, trial: int, restarts: int) -> Path:
        return _below(self.path, f"trials/{files_name(trial, restarts)}")

    def own_places(self, trial: int, folder: int, restarts: int = 0) -> list[Path]:
        """Return `trial.dir`, and what the trial has put beside it, as with `dir + "_best.pt"`."""
        beside = self.files_dir(trial, folder).parent
        names = sorted(shared_disk.listing(beside))
        return [beside / name for name in names if is_own(name, 0 if folder else restarts)]

    def checkpoint_file(self, trial: int, restarts: int) -> Path:
        return _below(self.path, f"trials/{trial:d}/checkpoint-{restarts:d}.pkl")

    def checkpoint_dir(self, trial: int, restarts: int) -> Path:
        return _below(self.path, f"trials/{trial:d}/checkpoint-{restarts:d}")

    def ranks_dir(self, trial: int, restarts: int) -> Path:
        """It has the parts of the checkpoint of several ranks."""
        return _below(self.path, f"trials/{trial:d}/checkpoint-{restarts:d}.ranks")

    def checkpoint_index(self, trial: int, restarts: int) -> Path:
        return self.ranks_dir(trial, restarts) / INDEX

    def checkpoint_places(self, trial: int, restarts: int) -> list[Path]:
        places = self.checkpoint_file, self.checkpoint_dir, self.ranks_dir
        return [place(trial, restarts) for place in places]

    def home(self, number: int) -> Layout:
        """A trial's files and checkpoints are in home 0, until `homes.move` gives it another."""
        return Layout(self.path / MOVED / str(number), self.transport) if number else self

    def homes(self) -> dict[int, int]:
        """Return the present home of each trial that has moved."""
        return dict(self.call(_homes, self.path))

    def home_of(self, trial: int) -> Layout:
        return self.home(self.homes().get(trial, 0))

    def checkpoint_stamp(self, trial: int, restarts: int) -> int:
        """Return a number that changes whenever the trial's checkpoint does, or 0 for none."""
        names = shared_disk.listing(self.trial_dir(trial))
        places = [self.checkpoint_file(trial, restarts), self.checkpoint_dir(trial, restarts)]
        places = [place for place in places if place.name in names]
        index = self.checkpoint_index(trial, restarts)
        found = files.entries(
            places + [index] * (index.parent.name in names and shared_disk.shows(index))
        )
        return max((entry.mtime_ns for entry in found), default=0)

    def twin(self, path: Path, other: Layout) -> Path:
        """Return where one of this folder's files belongs in the other folder."""
        return other.path / path.relative_to(self.path)

    def chapters(self) -> list[int]:
        return self.call(files.numbers_in, self.journal_dir)

    def has_chapter_after(self, chapter: int) -> bool:
        return max(self.chapters(), default=0) > chapter

    def generations(self, chapter: int) -> list[int]:
        return self.call(files.numbers_in, self.chapter_dir(chapter))

    def segments(self, chapters: list[int] | None = None) -> list[Path]:
        return [
            self.segment(c, g) for c in chapters or self.chapters() for g in self.generations(c)
        ]

    def read_events(self) -> list[ev.Event]:
        return [event for scan in records.scan_journal(self.segments()) for event in scan.events]

    def write_chapter(self, chapter: int, events: list[ev.Event]) -> None:
        shown = [private.public(e) if isinstance(e, ev.Launched) else e for e in events]
        files.write(self.segment(chapter, 0), records.encode(shown), durable=True)

    def whole(self, launch: ev.Launched) -> ev.Launched:
        """Return a launch of the journal with its secrets, if this user may read them."""
        return private.whole(self.launch_dir(launch.chapter), launch)

    def write_spec(self, spec: RunSpec) -> None:
        files.write_json(self.spec_file, asdict(spec), durable=True)

    def read_spec(self) -> RunSpec:
        fields: dict[str, Any] = files.read_json(self.spec_file) or {}
        files.check_known(self.spec_file, RunSpec, fields)
        try:
            for name in filter(fields.get, ("objective", "second_objective")):
                files.check_known(self.spec_file, Objective, fields[name])
                fields[name] = Objective(**fields[name])
            return RunSpec(**fields)
        except TypeError:
            raise files.DamagedError(
                f"{self.spec_file} is missing or damaged. Restore it from a backup if you have one."
            ) from None

    def read_launch(self, chapter: int) -> ev.Launched:
        path = self.segment(chapter, 0)

        def read() -> ev.Launched:
            for event in records.scan(files.read(path), path).events:
                if isinstance(event, ev.Launched) and not (launch := self.whole(event)).withheld:
                    return launch
            raise files.DamagedError(
                f"{path}, or its launch's {private.FILE}, is missing or damaged, so this job cannot tell what to run."
            )

        return shared_disk.patiently(path, read)


def _homes(folder: Path) -> list[tuple[int, int]]:
    numbers = files.numbers_in(folder / MOVED) if shared_disk.shows(folder / MOVED) else []
    return [
        (int(trial), number)
        for number in numbers
        for trial in shared_disk.listing(folder / MOVED / str(number) / "trials")
    ]
