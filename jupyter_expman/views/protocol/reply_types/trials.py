"""The details of a trial and of a run."""

from typing_extensions import NotRequired, TypedDict

from ....model.status import Status
from .values import Value

Params = list[tuple[str, Value]]


class Attempt(TypedDict):
    attempt: int
    version: int
    host: str
    job_id: str
    device: str
    status: Status | None
    reason: str
    elapsed_s: float | None
    resources: str  # that it had
    usage: str


class TrialFile(TypedDict):
    name: str
    path: str  # from the project's folder; absolute if it lies elsewhere
    size: str


class FigureContent(TypedDict):
    """It has one of these."""

    png: NotRequired[str]  # in base64
    plotly: NotRequired[str]  # as JSON text
    text: NotRequired[str]
    problem: NotRequired[str]  # why it cannot be shown


class Figure(FigureContent):
    name: str
    trial: NotRequired[int]  # in a report; an older one has it in the name
    step: NotRequired[int | None]


class FigureSeries(TypedDict):
    """All that a trial has shown under one name. A figure without a step has one key, and no steps."""

    trial: int
    name: str
    steps: list[int]
    keys: list[str]


class FigureList(TypedDict):
    figures: list[FigureSeries]


class FigureContents(TypedDict):
    contents: dict[str, FigureContent]  # by key


class TrialDetails(TypedDict):
    params: Params
    seed: Value
    parent: int | None  # the trial whose checkpoint it continues
    thinned_by: int | None  # the keep_best that has deleted its output, files and checkpoints
    reason: str
    warnings: list[str]
    error: str
    attempts: list[Attempt]
    log: str
    files: list[TrialFile]
    figures: list[Figure]  # those without a step


class Log(TypedDict):
    log: str
    status: Status


class FileChunk(TypedDict):
    data: str  # in base64
    size: int  # of the whole file


class Needs(TypedDict):
    title: str
    needs: list[tuple[str, str]]  # each resource, and what to say of it


class Advice(TypedDict):
    """What to ask for next time."""

    groups: list[Needs]
    options: str  # as on a command line
    saving: str


class RunDetails(TypedDict):
    advice: NotRequired[Advice]
    facts: list[tuple[str, str]]
    texts: list[tuple[str, str]]


class SourceDifference(TypedDict):
    run: str
    name: str
    lines: list[str]


class Difference(TypedDict):
    params: list[list[str]]  # a name, then its values in each run
    sources: list[SourceDifference]
