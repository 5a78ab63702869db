"""The arguments of the view's requests."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ...manager import guards
from ...model.errors import ExpmanError, NotFoundError
from ...model.names import parse_id
from ...store import registry
from ...store.project import Project
from ...store.run_folder import RunFolder
from .reply_types import Axis, BatchMode

MAX_PLOTTED_TRIALS = 200
MAX_FETCHED_FIGURES = 48
MAX_COMPARED_RUNS = 50
MAX_NOTE_LENGTH = 10_000

Loadable = Literal["model", "history", "output"]
# JavaScript would round a large one, so it sends the digits, which pydantic reads as an integer.
IntegerOrText = Annotated[int, "or its digits as text"]


class BadRequestError(ExpmanError):
    """The request itself is malformed."""


def whole_run(project: Project, text: str) -> RunFolder:
    try:
        named = parse_id(text)
    except ExpmanError as error:
        raise BadRequestError(str(error)) from None
    if named.run is None or named.trial is not None:
        raise BadRequestError(f"run must be a whole run id such as digits/3, not {text!r}.")
    return project.run(named)


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class AboutRun(Request):
    run: str

    def folder(self, project: Project) -> RunFolder:
        return whole_run(project, self.run)


class AboutRuns(Request):
    runs: Annotated[list[str], Field(min_length=1, max_length=MAX_COMPARED_RUNS)]

    def folders(self, project: Project) -> list[RunFolder]:
        return [whole_run(project, text) for text in self.runs]


class Report(AboutRuns):
    html: bool = False


class AboutTrial(AboutRun):
    trial: int

    def found(self, project: Project) -> tuple[RunFolder, int]:
        return (run := self.folder(project)), guards.check_trial(run, self.trial)


class AboutRunOrTrial(AboutRun):
    trial: int | None = None


class _InAnyProject(AboutRun):
    key: str | None = None  # from `jobs`, for a run of this user's in another project

    def folder(self, project: Project) -> RunFolder:
        if self.key is None:
            return super().folder(project)
        run = registry.remembered().get(self.key)
        if run is None or run.id != self.run:
            raise NotFoundError(f"{self.run} no longer holds a job folder.")
        return run


class Cancel(_InAnyProject, AboutRunOrTrial):
    pass


class Cleanup(_InAnyProject):
    force: bool = False


class Used(AboutRun):
    trials: Annotated[list[int], Field(max_length=MAX_PLOTTED_TRIALS)] = []


class Curves(Used):
    grouped: bool = False  # each trial stands for its group of seeds
    metrics: list[str] = []
    x: str | None = None  # a metric, whose values stand in for the steps
    axis: Axis = "step"
    low: float | None = None
    high: float | None = None


class FigureContents(AboutRun):
    keys: Annotated[list[str], Field(max_length=MAX_FETCHED_FIGURES)]


class Download(AboutRun):
    trials: list[int] | None = None


class File(AboutTrial):
    name: str
    offset: Annotated[int, Field(ge=0, lt=1 << 60)] = 0


class RunNote(AboutRun):
    text: Annotated[str, Field(max_length=MAX_NOTE_LENGTH)]
    before: str | None = None  # the note that was edited. If it has changed since, nothing is saved


class Note(AboutTrial, RunNote):
    pass


class Restart(AboutTrial):
    cluster: str | None = None  # in place of the run's own, if the run has ended


class Resume(AboutRun):
    cluster: str | None = None  # in place of the run's own
    again: bool = False  # also if the data has changed


class Extend(Resume):
    params: dict[str, str]  # the further values, as typed. An empty one adds none
    top: int | None = None
    from_checkpoint: bool = False


class Rank(AboutRun):
    maximize: str | list[str] | None = None
    minimize: str | list[str] | None = None


class Scale(AboutRun):
    pool: int


class Code(AboutTrial):
    what: Loadable


class Filled(Request):
    """The form that New run and Run again have in common."""

    params: dict[str, str]
    mode: BatchMode
    cluster: str
    pool: int | None = None  # if it is not given, the earlier run's
    ranks: int | None = None  # if it is not given, the earlier run's
    max_trials: int | None = None
    max_time: str | float | None = None  # if it is not given, the earlier run's
    seed: IntegerOrText | None = None
    options: dict[str, str] = {}  # those of the form's `options`. An empty one is not given

    @field_validator("seed", mode="before")
    @classmethod
    def _whole_number(cls, seed: object) -> object:
        if seed is not None and not str(seed).strip().isdecimal():
            raise BadRequestError(
                f"The seed must be a whole number, 0 or more, and not {seed!r}. "
                "Leave it empty for a new one."
            )
        return seed


class Again(AboutRun, Filled):
    pass


class InFolder(Request):
    here: str = ""  # the folder in the project where a new run works. The server fills it in.


class AboutProgram(InFolder):
    file: str = ""
    example: str = ""  # the file is, or will be, a copy of this
    function: str | None = None  # "" for the whole file; if it is not given, the likeliest


class Start(InFolder, Filled):
    file: str
    example: str = ""
    function: str = ""
    arguments: str = ""  # a script's fixed ones, as in a shell
    python: str = ""  # a kernel's name
    again: bool = False  # also if an identical run exists


class Refresh(Request):
    run: str | None = None


class AboutCluster(Request):
    name: str


class Rename(AboutCluster):
    to: str


class Profile(AboutCluster):
    changes: dict[str, str | int | list[str] | None]


class Board(Request):
    experiment: str


class BoardAction(Board):
    action: Literal["start", "stop", "delete"]
