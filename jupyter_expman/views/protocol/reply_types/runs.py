"""The list of runs, and a run's table."""

from typing import Literal

from typing_extensions import NotRequired, TypedDict

from ....model.status import Status
from ....store.table import Kind
from .values import Mean, Value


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
