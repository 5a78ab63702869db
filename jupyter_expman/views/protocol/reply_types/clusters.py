"""Jobs, clusters and TensorBoard."""

from typing import Literal

from typing_extensions import TypedDict

from ....model.status import Status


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
