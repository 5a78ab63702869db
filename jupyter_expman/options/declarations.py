"""The options of a run. Each is declared here, once, with its type, its check and its help.

The commands, the magic, its completion, and the signatures and docstrings of `run` and `resume`
are built from these fields. Editors that only read source need the name and type in `api/` too.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
)

from ..clusters.profile_keys import Duration, Size
from ..model.errors import ExpmanError, suggest
from ..model.spec import (
    MAX_TRIALS,
    MODES,
    SEARCHES,
    Objective,
    objectives_of,
    shares_trials,
)
from ..search.pruning import PRUNERS
from . import conversions
from .option import Option, option_of
from .resources import OTHER_NAMES, Resources

MAX_POOL = 1000
NO_PRUNING = "none"
# An option that does not exist is often meant as a parameter.
ON_PARAMETERS = {
    "run": "Parameters go in a dict, after the function.",
    "resume": "A resume keeps the parameters. To change one, submit a new run.",
    "extend": "Parameters go in a dict, as the first argument.",
    "evaluate": "The function gets only the finished trial, and no parameters.",
}
BY_RULE = ("cores", "memory", "gpus", "ranks", "queue", "walltime")
_CHANGED_BY = {"maximize": "rank", "minimize": "rank", "note": "note"}
FilePath = str | os.PathLike[str]
_TimeLimit = Annotated[Duration, BeforeValidator(conversions.seconds_or_text)]
_Filled = Annotated[str, Field(min_length=1)]
_NotNegative = Annotated[int, Field(ge=0)]
_Hours = Annotated[float, BeforeValidator(conversions.hours), Field(gt=0, allow_inf_nan=False)]
Ranks = Annotated[int, Field(ge=1, le=MAX_POOL)]


def _rule(given: object) -> object:
    """Check what one condition's trials get, as the plain options are checked."""
    if not isinstance(given, Mapping) or not given:
        raise ExpmanError(
            f"resources gives {given!r} to some trials. Give each condition a dict, as in {{'gpus': 4}}."
        )
    for name in map(str, given.keys() - BY_RULE):
        hint = suggest(OTHER_NAMES.get(name, name), BY_RULE)
        raise ExpmanError(
            f"resources cannot set {name!r}.{hint} Choose from: {', '.join(BY_RULE)}."
        )
    whole = {k: int(v) for k, v in given.items() if k in ("cores", "ranks") and str(v).isdecimal()}
    return check(LaunchOptions, {**given, **whole}).given(LaunchOptions)


class LaunchOptions(Resources, BaseModel):  # the second base tells ruff that defaults are copied
    """The options that a resume can change."""

    cluster: Annotated[
        str | None,
        Option(
            "Where to run: local, slurm, pbs, or a profile's name. By default, the call then returns at once.",
            "NAME",
        ),
    ] = None
    pool: Annotated[
        Annotated[int, Field(ge=0, le=MAX_POOL)] | None,
        Option(
            "How many trials run at the same time. In a sequential mode, how many workers share each trial.",
            "N",
        ),
    ] = None
    ranks: Annotated[
        Ranks | None,
        Option("How many workers share each trial, such as one for each GPU. Default: 1.", "N"),
    ] = None
    mode: Annotated[
        str | None,
        Option(
            "A sequential mode runs one trial at a time. A batch mode returns at once.",
            "MODE",
            choices=MODES,
        ),
    ] = None
    resources: Annotated[
        dict[str, Annotated[dict[str, Any], BeforeValidator(_rule)]],
        BeforeValidator(conversions.rules),
        Option(
            "Other resources for the trials that meet a condition, such as \"size == 'large': gpus=4 memory=64GB\".",
            "RULE",
            accepts=str | Sequence[str] | Mapping[str, Mapping[str, Any]],
        ),
    ] = {}
    max_memory: Annotated[
        Size | None,
        Option(
            "A trial that runs out of memory runs again with twice as much, up to this. One that overflows a shared GPU gets a larger share.",
            "SIZE",
        ),
    ] = None
    retries: Annotated[
        _NotNegative, Option("How many times to retry a failed trial. Default: 0.", "N")
    ] = 0
    trial_timeout: Annotated[
        _TimeLimit | None,
        Option("The time limit of each trial, such as 90m.", "TIME", accepts=str | float),
    ] = None
    signal: Annotated[
        str | None,
        BeforeValidator(conversions.signal_name),
        Option(
            "The signal that a script's own handler gets before its time is up, such as USR1. Default: TERM.",
            "NAME",
        ),
    ] = None
    resume_args: Annotated[
        tuple[str, ...] | None,
        BeforeValidator(conversions.command),
        Option(
            "Arguments that a script gets only when it has files to go on from, such as '--resume {trial.dir}/last.pt'.",
            "WORDS",
            accepts=str | Sequence[str],
        ),
    ] = None
    max_trials: Annotated[
        Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None,
        Option("The total number of trials in a search.", "N"),
    ] = None
    max_time: Annotated[
        _TimeLimit | None,
        Option(
            "Start no new trial after this much time, such as 12h.", "TIME", accepts=str | float
        ),
    ] = None
    max_gpu_hours: Annotated[
        _Hours | None, Option("The most GPU hours that the run's jobs may hold in all.", "HOURS")
    ] = None
    max_core_hours: Annotated[
        _Hours | None, Option("The most core hours that the run's jobs may hold in all.", "HOURS")
    ] = None
    confirm: Annotated[
        Annotated[int, Field(ge=3, le=100)] | None,
        Option(
            "At the end, rerun the leading settings until each has this many seeds, and say whether the best one's lead exceeds the noise.",
            "N",
        ),
    ] = None
    keep_best: Annotated[
        Annotated[int, Field(ge=1, le=MAX_TRIALS, strict=True)] | None,
        Option(
            "As the run goes, delete the outputs, files and checkpoints of all but this many of the best settings.",
            "N",
        ),
    ] = None
    include: Annotated[
        list[str],
        BeforeValidator(conversions.paths),
        Option(
            "Extra files, folders or patterns to freeze (copy) with the function.",
            "PATH",
            accepts=FilePath | Sequence[FilePath],
        ),
    ] = []

    shared: Annotated[
        list[str],
        BeforeValidator(conversions.paths),
        Option(
            "Files, folders or patterns that the trials write together on purpose. No trial gets its own copy of these.",
            "PATH",
            accepts=FilePath | Sequence[FilePath],
        ),
    ] = []
    notify: Annotated[
        tuple[str, ...] | None,
        BeforeValidator(conversions.command),
        Option(
            "Run this command when the run ends. It gets a summary on its standard input.",
            "COMMAND",
            accepts=str | Sequence[str],
            in_fingerprint=False,
        ),
    ] = None

    @property
    def has_budget(self) -> bool:
        return bool(self.max_gpu_hours or self.max_core_hours)

    def given(self, model: type[BaseModel]) -> dict[str, Any]:
        return self.model_dump(include=set(model.model_fields), exclude_unset=True)

    def mode_pool_and_ranks(self) -> tuple[str, int, int]:
        default = (
            "batch-simultaneous"
            if self.cluster
            else "sequential"
            if self.pool is None and self.ranks is None
            else "simultaneous"
        )
        mode = self.mode or default
        if not shares_trials(mode) and self.pool == 0:
            raise ExpmanError(
                f"In mode {mode!r}, pool is how many trials run at a time. Give 1 or more."
            )
        if not shares_trials(mode):
            return mode, self.pool or 1, self.ranks or 1
        if self.ranks and self.pool and self.pool not in (1, self.ranks):
            raise ExpmanError(
                f"The mode {mode!r} runs one trial at a time, so it cannot have pool={self.pool} and ranks={self.ranks}. "
                f"To run {self.pool} trials at once, choose the mode {mode.replace('sequential', 'simultaneous')!r}."
            )
        return mode, 1, self.ranks or self.pool or 1


class RunOptions(LaunchOptions):
    """All the options. Those that are declared here are set when the run is submitted."""

    maximize: Annotated[
        list[_Filled],
        BeforeValidator(conversions.listed),
        Option(
            "Rank trials by this metric, where higher is better. METRIC:max uses its highest value.",
            "METRIC",
            accepts=str | Sequence[str],
        ),
    ] = []
    minimize: Annotated[
        list[_Filled],
        BeforeValidator(conversions.listed),
        Option(
            "Rank trials by this metric, where lower is better. METRIC:min uses its lowest value.",
            "METRIC",
            accepts=str | Sequence[str],
        ),
    ] = []
    experiment: Annotated[
        str | None,
        Option(
            "The experiment that this run belongs to. Default: the function's name.",
            "NAME",
            in_fingerprint=False,
        ),
    ] = None
    output_path: Annotated[
        Annotated[str, BeforeValidator(conversions.path), Field(min_length=1)] | None,
        Option(
            "The folder for a new experiment's downloads.",
            "FOLDER",
            accepts=FilePath,
            in_fingerprint=False,
        ),
    ] = None
    note: Annotated[str, Option("A note to keep with the run.", "TEXT")] = ""
    seed: Annotated[
        _NotNegative | None, Option("The run's seed. Each trial's seed is derived from it.", "N")
    ] = None
    strategy: Annotated[
        str | None,
        Option(
            "How trials are chosen. Default: grid. If a parameter is a distribution, random, or bayes with a budget and an objective.",
            "NAME",
            choices=("grid", *SEARCHES),
        ),
    ] = None
    where: Annotated[
        str,
        Option(
            "Run only the combinations that meet this condition, such as 'hidden >= heads * 8'.",
            "TEST",
        ),
    ] = ""
    only_if: Annotated[
        dict[str, _Filled],
        BeforeValidator(conversions.conditions),
        Option(
            "Give a parameter only to the trials that meet a condition, such as \"momentum: opt == 'sgd'\".",
            "RULE",
            accepts=str | Sequence[str] | Mapping[str, str],
        ),
    ] = {}
    # The fingerprint takes the guesses from the spec, as they may be objects.
    start_from: Annotated[
        list[str | dict[str, Any]],
        BeforeValidator(conversions.starts),
        Option(
            "Tell a search the results of an earlier run, or a first guess such as 'lr=0.01 hidden=64'.",
            "RUN",
            accepts=object,
            in_fingerprint=False,
        ),
    ] = []
    prune: Annotated[
        str | None,
        Option(
            "Stop trials early if they score worse than the others. With auto, the run's own curves decide how early.",
            "NAME",
            choices=(*PRUNERS, NO_PRUNING),
            noun="way to prune",
        ),
    ] = None
    parse: Annotated[
        list[str],
        BeforeValidator(conversions.patterns),
        Option(
            "Read metrics from printed lines, such as 'step {step}: loss {loss}'.",
            "PATTERN",
            accepts=str | Sequence[str],
        ),
    ] = []
    config_file: Annotated[
        Annotated[str, BeforeValidator(conversions.path), Field(min_length=1)] | None,
        Option(
            "A YAML, JSON or TOML file whose keys the parameters name, such as optim.lr. Each trial gets its own copy as {trial.config}.",
            "FILE",
            accepts=FilePath,
        ),
    ] = None
    capture: Annotated[
        bool,
        Option(
            "Also record metrics that are sent to wandb, MLflow or a SummaryWriter. On by default."
        ),
    ] = True
    # The fingerprint takes its code, with the function's.
    setup: Annotated[
        Callable[[], Any] | None,
        Option(
            "Run this function once, on the cluster. Each trial gets its result as trial.data.",
            "FUNCTION",
            in_fingerprint=False,
        ),
    ] = None
    again: Annotated[
        bool,
        Option("Submit a new run even if an identical batch run exists.", in_fingerprint=False),
    ] = False
    debug: Annotated[
        bool,
        Option(
            "Run the first trial in this process, so that breakpoints and %debug work. Nothing is saved."
        ),
    ] = False
    dry_run: Annotated[
        bool,
        Option("Print the trials and the job scripts, and submit nothing.", in_fingerprint=False),
    ] = False

    def fingerprint_text(self) -> str:
        kind = type(self)
        names = {name for name in kind.model_fields if option_of(kind, name).in_fingerprint}
        return self.model_dump_json(include=names)

    def seed_or_new(self) -> int:
        return new_seed() if self.seed is None else self.seed

    def objectives(self) -> list[Objective]:
        return objectives_of(self.maximize, self.minimize)


class ResumeOptions(LaunchOptions):
    again: Annotated[
        bool, Option("Go on although the data has changed. The new rows get another `version`.")
    ] = False


Options = TypeVar("Options", bound=LaunchOptions)


def check(model: type[Options], given: Mapping[str, Any], command: str = "run") -> Options:
    """Return the options, checked. One that is None counts as not given."""
    try:
        return model.model_validate(
            {name: value for name, value in given.items() if value is not None}
        )
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] != "extra_forbidden":
            raise ExpmanError(f"{name}={given[name]!r} is wrong. {first['msg']}.") from None
        raise no_such_option(model, name, command) from None


def no_such_option(model: type[LaunchOptions], name: str, command: str) -> ExpmanError:
    if name in LaunchOptions.model_fields:
        return ExpmanError(f"{command} has no option {name!r}. Give it to run or resume.")
    if name in RunOptions.model_fields:
        return ExpmanError(
            f"A run's {name} is set when it is submitted, and {command} cannot change it."
            + (f" Use `{other}` for that." if (other := _CHANGED_BY.get(name)) else "")
        )
    hint = (
        suggest(OTHER_NAMES.get(name, name), model.model_fields)
        or f" The options are: {', '.join(model.model_fields)}."
    )
    return ExpmanError(f"There is no option {name!r}.{hint} {ON_PARAMETERS[command]}")


def new_seed() -> int:
    """Not from `random`, which a notebook may have seeded."""
    return int.from_bytes(os.urandom(4), "big")
