"""A finished trial, as the function that evaluates it gets it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..freezing.restore import importer, restore, result_pickles
from ..model.errors import ExpmanError, NameTakenError
from ..model.events import AttemptEnded
from ..model.manifest import Manifest
from ..model.scored import source_in
from ..model.spec import Param, RunSpec, Scalar
from ..store import inheritance, saved_paths
from ..store.frozen_code import Code
from ..store.layout import LENT, Layout
from . import output
from .trial import Trial


@dataclass
class Source:
    """Journals have its fields, and earlier pickles name it. So it is part of the storage format."""

    id: str
    params: dict[str, Param]
    nested: list[str]
    metrics: dict[str, Scalar]
    seed: int
    end: dict[str, Any]  # the fields of its exit record that describe its output
    manifest: Manifest | int  # or the version that has it
    # The folders that have its parameters' objects, its output, and its files. "" is the one that was lent to this run.
    objects_in: str
    output_in: str
    files_in: str
    folder: int = 0  # the restart in whose folder its files are
    restarts: int = 0
    files_bytes: int = 0  # that it left there
    columns: Sequence[str] = ()  # that it has in the table, without those of evaluations


class FinishedTrial:
    """It has the `number`, `metrics` and `seed` of the trial that is evaluated."""

    def __init__(self, number: int, source: Source, scoring: Trial) -> None:
        self.number, self.metrics, self.seed = number, source.metrics, source.seed
        self._source, self._scoring = source, scoring
        self._end = AttemptEnded(trial=number, **source.end)

    def __repr__(self) -> str:
        return f"<Trial {self._source.id}>"

    def _folder(self, path: str) -> Layout:
        return Layout(Path(path) if path else self._scoring._folder.path / LENT)

    @functools.cached_property
    def _manifest(self) -> Manifest:
        if isinstance(version := self._source.manifest, Manifest):
            return version
        code = Code(self._folder(self._source.objects_in).version_dir(version))
        return shared_disk.patiently(code.manifest_file, code.manifest)

    @functools.cached_property
    def params(self) -> dict[str, Any]:
        """Its parameters, as its function got them."""
        source = self._source
        has_objects = any(isinstance(p, dict) and "object" in p for p in source.params.values())
        with importer.Borrowed(self._manifest.modules if has_objects else {}):
            given = restore.values(self._folder(source.objects_in).objects_file, source.params)
        return RunSpec("", 0, "", {}, 0, nested=source.nested).assembled(given)

    @property
    def device(self) -> Any:
        """The `torch.device` of this evaluation."""
        return self._scoring.device

    @property
    def dir(self) -> Path:
        """The folder that the trial had as its `dir`, to read."""
        self._own_files  # noqa: B018
        return self._folder(self._source.files_in).files_dir(self.number, self._source.folder)

    @functools.cached_property
    def _own_files(self) -> list[Path]:
        return self._all_files()

    def _check_files_have_stayed(self) -> None:
        if "_own_files" in vars(self):
            self._all_files()

    def _all_files(self) -> list[Path]:
        """A score from some of the files would be a false one."""
        source, home = self._source, self._folder(self._source.files_in)
        folder = home.files_dir(self.number, source.folder)

        def whole() -> list[Path]:
            found = files.entries(home.own_places(self.number, source.folder, source.restarts))
            if not inheritance.add_up_to(found, source.files_bytes):
                raise files.DamagedError(
                    f"Some of the trial's files are not in {folder}. "
                    "They were not downloaded before a cleanup, or were deleted, or this cluster cannot see them."
                )
            return [entry.path for entry in found]

        return shared_disk.patiently(folder, whole)

    def files(self) -> list[Path]:
        """Return the trial's own files."""
        return list(self._own_files)

    def output(self) -> Any:
        """Return what its function returned. Tensors are on the CPU."""
        home = self._folder(self._source.files_in).trial_dir(self.number)
        return saved_paths.relocated(self._as_returned(), self.number, lambda: home)

    def _as_returned(self) -> Any:
        if self._end.output != "file":
            return output.from_columns(self._end, self._source.id)
        path = self._folder(self._source.output_in).attempt_file(
            self.number, self._end.attempt, "output"
        )

        def check() -> None:
            if not shared_disk.shows(path) or files.size_of(path) < self._end.sizes.get(
                "output", 0
            ):
                raise files.DamagedError(
                    f"The trial's output is not at {path}. It was deleted or purged, or this cluster cannot see it."
                )

        shared_disk.patiently(path, check)
        return result_pickles.load_output(path, self._manifest, self._end)

    def model(self) -> Any:
        """Return the trained model: the output itself, or the one model in it. It is on the CPU."""
        return output.model_in(self.output(), self._source.id)


def score(
    function: Callable[[FinishedTrial], Any],
    name: str,
    sources: Mapping[int, Source],
    taken: Collection[str],
    trial: Trial,
    of_trial: int,
) -> dict[str, Scalar]:
    """The function of an evaluation's own run. Pickles name it, and only earlier ones have `sources`."""
    # Once one trial has met a name that is taken, the others do not spend their time.
    clash = trial._folder.clash_file
    if not shared_disk.shows(clash):
        if not (note := source_in(trial._order.drawn)) and of_trial not in sources:
            raise ExpmanError("Only `evaluate` can add a trial to an evaluation.")
        source = Source(**note) if note else sources[of_trial]
        returned = function(finished := FinishedTrial(of_trial, source, trial))
        finished._check_files_have_stayed()
        columns = output.columns(output.named_parts(returned) or {name: returned})
        if returned is None or not columns:
            raise ExpmanError(
                f"{name} returned no number. Return one, or a dict such as {{'test_acc': 0.9}}."
            )
        if not (names := sorted(columns.keys() & {*taken, *source.columns})):
            return columns
        files.write(clash, ", ".join(names[:3]).encode(errors="replace"))
    names_taken = files.read(clash).decode(errors="replace")
    raise NameTakenError(f"The table has {names_taken} already. Make {name} return another name.")
