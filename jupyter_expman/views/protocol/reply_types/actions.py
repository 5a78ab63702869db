"""Forms, and the outcomes of actions."""

from typing import Literal

from typing_extensions import TypedDict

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
