"""The type of everything that is sent to the view.

`python -m scripts.typescript_types` writes the view's TypeScript types from these.
"""

# Annotations are not postponed here, as that would hide `NotRequired` from `__required_keys__`.
import math
from typing import Literal, final

from typing_extensions import NotRequired, TypedDict

from ...model.spec import Scalar
from ...model.status import Status
from ...store.table import Kind

_EXACT_INTEGERS = 2**53


# Values


@final
class NumberAsText(TypedDict):
    """NaN, an infinity, or an integer that is too large for JavaScript."""

    number: str


@final
class Mean(TypedDict):
    """A mean over `n` seeds. One seed alone has no standard deviation."""

    mean: float
    deviation: float | None
    n: int


Value = bool | int | float | str | NumberAsText | Mean | None


def wire(value: Scalar) -> Value:
    """JSON has no NaN or infinity, and JavaScript no large integer. Each travels as tagged text."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
    return (
        {"number": str(value)} if isinstance(value, int) and abs(value) > _EXACT_INTEGERS else value
    )


def plain(value: Value) -> Scalar:
    """Undo `wire`."""
    if not isinstance(value, dict):
        return value
    return value["mean"] if "mean" in value else float(value["number"])


# The list of runs


class TimeLimit(TypedDict):
    spent_s: float
    limit_s: float
    alone: bool  # nothing else bounds the run's size


class RunHeading(TypedDict):
    id: str
    uid: str
    experiment: str
    created: float
    status: Status
    size: int  # how many trials it will have, as far as that is known
    time_limit: TimeLimit | None  # while a live run has a `max_time`
    counts: dict[Status, int]
    refreshed_at: float | None


class ListedRun(RunHeading):
    best: str | None
    note: str
    text: str  # what a search looks in


class UnreadableRun(TypedDict):
    """A run that is damaged, or from a newer version. `unreadable` says which, and what to do."""

    id: str
    experiment: str
    unreadable: str


class Experiment(TypedDict):
    name: str
    output_path: str
    best: str | None
    runs: list[ListedRun | UnreadableRun]


class Runs(TypedDict):
    project: str
    experiments: list[Experiment]


# A run's table

DownloadState = Literal["nothing", "available", "done", "gone"]


class TableColumn(TypedDict):
    name: str
    kind: Kind
    key: str  # the name without a prefix
    swept: bool
    lower: bool  # whether lower is better
    basis: NotRequired[Literal["objective", "name", "curves", "nothing"]]  # what says so


class TrialRow(TypedDict):
    """The row of a trial, or of a group of seeds, which has the number of its first trial."""

    number: int
    status: Status
    progress: float | None
    elapsed_s: float | None
    warned: bool
    download: DownloadState
    note: str
    values: list[Value]
    extremes: list[list[Value]]  # for each of the run's `metrics`: lowest and highest, or empty
    lacks: NotRequired[list[int]]  # the columns of the parameters that it was not given
    pruned: NotRequired[bool]
    has_figures: NotRequired[bool]  # or texts
    on_front: NotRequired[bool]  # with two objectives; with seeds, its setting is
    rank: NotRequired[int]  # 0 for the best. An older report has it only for groups.
    # Only a group has these.
    members: NotRequired[list[int]]
    size: NotRequired[int]
    counted: NotRequired[int]  # how many of its trials are in its means


class SeedGroups(TypedDict):
    """What stands in for the run's own fields while its seeds are grouped."""

    best: int | None
    best_score: Mean | None
    drawn: list[int]
    drawable: NotRequired[list[int]]  # in a report, the only groups whose bands are there
    groups: list[TrialRow]


Scored = tuple[int, Value, bool]  # the trial, its score, and whether it was stopped early


class Effect(TypedDict):
    name: str
    share: float
    clear: bool


class Search(TypedDict):
    maximize: bool
    of_means: NotRequired[bool]  # each point is a group of seeds, under its first trial
    scored: int
    points: list[Scored]  # all the scored trials, or a sample
    records: list[Scored]  # the trials that were the best so far
    effects: list[Effect]
    verdict: str


class Front(TypedDict):
    """The trials of a run with two objectives. With seeds, its groups, by their means."""

    labels: list[str]
    maximize: list[bool]
    points: list[tuple[int, Value, Value]]  # a trial with its two scores; all, or a sample
    best: list[int]  # the trials that no other beats in both


class Ranking(TypedDict):
    metric: str
    maximize: bool
    statistic: str


class Verdict(TypedDict):
    """What the reruns of `confirm` show."""

    text: str  # with which the run's `lead` ends too
    confirmed: bool


class Spent(TypedDict):
    """How much of one limit a run has used."""

    text: str
    share: float


class RunTable(RunHeading):
    plan: str
    note: str
    cluster: str
    reason: str
    problems: list[str]
    remarks: list[str]
    cleaned: bool
    objective: str | None
    statistic: Literal["last", "min", "max"]  # which of the objective's values ranks the trials
    objective_label: str | None
    best: int | None
    best_score: Value
    drawn: list[int]  # the trials to plot at first
    columns: list[TableColumn]
    metrics: list[str]  # those that have curves
    trials: list[TrialRow]
    seeds: SeedGroups | None
    search: Search | None
    # An older report lacks these.
    objectives: NotRequired[list[Ranking]]
    lead: NotRequired[str]  # the best trial, or the best mean, in words
    verdict: NotRequired[Verdict | None]
    budget: NotRequired[list[Spent]]
    failures: NotRequired[int]  # the first so many `remarks` are failures
    front: NotRequired[Front | None]
    time_left_s: NotRequired[float | None]  # as of the last refresh
    sharing: NotRequired[str]  # how ranks share its trials, if they do
    pool: NotRequired[int]
    tracked: NotRequired[bool]  # recorded in the user's own process, so it cannot run again
    failed_by_code: NotRequired[int]  # how many trials would most likely fail again


class Order(TypedDict):
    """The rows of several runs, the best first. Each is the place of its run, and its number."""

    trials: list[tuple[int, int]]
    settings: list[tuple[int, int]]  # while seeds are grouped


# Curves

Axis = Literal["step", "relative", "wall"]


class Band(TypedDict):
    deviations: list[Value]
    counts: list[int]  # how many of the `size` seeds have a value at each step
    size: int
    coarse: bool  # whether zooming would show more


class Curve(TypedDict):
    """A long curve comes in buckets: then `values` are their means, between `lows` and `highs`."""

    trial: int
    metric: str
    started: float  # when the trial logged its first point, of any metric
    steps: list[float]  # or the values of the metric `x`, if one was asked for
    seconds: list[float]
    values: list[Value]
    lows: list[Value] | None
    highs: list[Value] | None
    merged: float  # how many points each bucket stands for
    broken: list[int]  # the buckets that hold a NaN or an infinity
    band: NotRequired[Band]  # for a group of seeds, whose means are then the `values`


class Curves(TypedDict):
    curves: list[Curve]
    problem: str | None


class UsageCurves(TypedDict):
    """Their `metric` is a title, and their `seconds` count the trial's running time. They have no steps."""

    curves: list[Curve]


class Update(TypedDict):
    """What a widget is sent unasked, while its cell waits for the run."""

    run: RunTable
    curves: Curves
    bands: Curves | None


# A trial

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


# How runs were made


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


BatchMode = Literal["batch-sequential", "batch-simultaneous"]


class RunForm(TypedDict):
    """What the forms New run, Run again and Extend start from."""

    params: list[tuple[str, str, str | None]]  # each one's name, values and default, if it has one
    takes_any: bool  # also parameters that are not listed
    mode: BatchMode
    cluster: str
    is_cluster_gone: bool
    pool: int | None
    ranks: int
    max_trials: int | None
    max_time: str | None
    strategy: str
    seed: str  # as text, as it can be too large for JavaScript
    options: list[tuple[str, str, bool]]  # each one's name, value, and whether it is a resource
    kept: list[tuple[str, str]]  # what is carried over and cannot be changed here
    choices: dict[str, list[str]]  # values to offer, by option
    remark: str


class Programs(TypedDict):
    folder: str  # where a new run works, and where the paths start
    files: list[str]
    is_cut: bool  # the project has more
    examples: list[tuple[str, str]]  # each one's name and title
    pythons: list[tuple[str, str]]  # each kernel's name and label


class Program(TypedDict):
    file: str  # for an example, the name that its copy will have
    functions: list[str]  # "" stands for the whole file
    function: str  # the one that the form is for
    python: str
    form: RunForm


class Plan(TypedDict):
    """What a filled form would submit."""

    trials: str
    jobs: str
    warnings: list[str]
    line: str  # empty if no line gives this run
    about_line: str


# The outcomes of actions


class Done(TypedDict):
    pass


class Message(TypedDict):
    message: str


class Continued(Message):
    data_changed: bool  # so nothing was done, and the message says why. `again` overrides it.


class SavedNote(TypedDict):
    saved: bool
    text: str  # the note as it stands now


class Submitted(Message):
    id: str


class Started(Submitted):
    is_repeat: bool  # so nothing was submitted, and `id` is the earlier run. `again` overrides it.


class Cleanup(TypedDict):
    cleaned: bool
    losses: list[str]
    total: str


# Exports and reports


class Csv(TypedDict):
    text: str


class Code(TypedDict):
    code: str


class PackedReport(TypedDict):
    format: int
    adler32: int
    data: str  # a `Report`, as JSON text


Bundle = dict[str, str | PackedReport]  # a notebook's output, by MIME type


class SavedCell(TypedDict):
    bundle: dict[str, str]


class ReportCell(Code):
    bundle: Bundle


class ReportPage(TypedDict):
    page: str


class ReportTable(RunTable):
    drawable: list[int]  # the only trials whose curves are there


class ReportPart(TypedDict):
    """One run's share of a report."""

    table: ReportTable
    curves: list[Curve]
    bands: list[Curve] | None
    best_mean: Params | None
    best: Params | None
    trials: dict[str, list[str]]  # each trial's reason, and then its warnings
    notes: list[str]
    figures: list[Figure]
    details: RunDetails
    left_out: list[str]
    unbeaten: NotRequired[list[list[str]]]  # with two objectives: a header, then the best trials


class Report(TypedDict):
    title: str
    runs: list[ReportPart]
    difference: Difference
    order: NotRequired[Order]  # of several runs; an older report lacks it


# Clusters and TensorBoard


class Holding(TypedDict):
    key: str  # names the run in any project, for `cancel` and `cleanup`
    project: str
    run: str
    status: Status | Literal["unreadable", "moved"]
    has_jobs: bool
    problem: str
    summary: str


class Jobs(TypedDict):
    jobs: list[Holding]


Settings = dict[str, str | list[str]]


class Cluster(TypedDict):
    name: str
    place: str  # such as "this machine" or "slurm on login1"
    settings: Settings  # as resolved, from every file
    problem: str
    file: str  # where a change is saved
    own: Settings  # what that file says now
    removable: bool  # whether that file defines it


class Clusters(TypedDict):
    file: str  # where a new one is saved
    schedulers: list[str]  # the first is the default for a new cluster
    clusters: list[Cluster]


class Stage(TypedDict):
    name: str
    problem: str | None
    advice: str


class Check(TypedDict):
    stages: list[Stage]
    note: str
    running: bool
    given_up: bool


BoardStatus = Literal["creating", "running", "stopped"]


class Board(TypedDict):
    name: str
    output_path: str
    status: BoardStatus
    problem: str
    has_files: bool
    url: str
