"""The options of a run, checked."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..clusters.profile_keys import Duration, Gpus, Size, Variables, Word
from ..model.errors import ExpmanError, suggest
from ..model.spec import MAX_TRIALS, MODES, SEARCHES, STATISTICS, Objective, shares_trials
from ..search.pruning import PRUNERS

MAX_POOL = 1000
SAME_PARAMETERS = "A resume keeps the parameters: to change one, submit a new run."
# What a scheduler or another tool calls them.
OTHER_NAMES = {
    "partition": "queue",
    "mem": "memory",
    "time": "walltime",
    "gres": "gpus",
    "cpus": "cores",
    "cpus_per_task": "cores",
    "n_jobs": "pool",
    "workers": "pool",
}


def _path(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _paths(value: object) -> object:
    values = [value] if isinstance(value, str | os.PathLike) else value
    if isinstance(values, list | tuple):
        return [_path(item) for item in values]
    return values


def _one_of(noun: str, choices: Sequence[str]) -> BeforeValidator:
    def check(value: object) -> object:
        if value not in choices:
            raise ExpmanError(
                f"There is no {noun} {value!r}.{suggest(str(value), choices)} Choose from: {', '.join(choices)}."
            )
        return value

    return BeforeValidator(check)


def _seconds_or_text(value: object) -> object:
    return f"{value:f}s" if isinstance(value, int | float) else value


class Resources(BaseModel):
    """The options that override a cluster's profile."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cores: Annotated[int, Field(ge=1)] | None = None
    memory: Size | None = None
    gpus: Gpus | None = None
    walltime: Duration | None = None
    queue: Word | None = None
    account: Word | None = None
    env: Variables | None = None


class LaunchOptions(Resources):
    """The options that a resume can change."""

    mode: Annotated[str, _one_of("mode", MODES)] | None = None
    cluster: str | None = None
    pool: Annotated[int, Field(ge=0, le=MAX_POOL)] | None = None
    retries: Annotated[int, Field(ge=0)] = 0
    trial_timeout: Annotated[Duration, BeforeValidator(_seconds_or_text)] | None = None
    max_trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = None
    max_time: Annotated[Duration, BeforeValidator(_seconds_or_text)] | None = None
    include: Annotated[list[str], BeforeValidator(_paths)] = []

    def given(self, model: type[BaseModel]) -> dict[str, Any]:
        return self.model_dump(include=set(model.model_fields), exclude_unset=True)

    def mode_and_pool(self) -> tuple[str, int]:
        default = (
            "batch-simultaneous"
            if self.cluster
            else "sequential"
            if self.pool is None
            else "simultaneous"
        )
        mode = self.mode or default
        if not shares_trials(mode) and self.pool == 0:
            raise ExpmanError(
                f"In mode {mode!r}, pool is how many trials run at a time. Give 1 or more."
            )
        return mode, self.pool or 1


class RunOptions(LaunchOptions):
    dry_run: bool = False
    again: bool = False
    debug: bool = False
    setup: Callable[[], Any] | None = None
    strategy: Annotated[str, _one_of("strategy", ("grid", *SEARCHES))] | None = None
    where: str = ""
    prune: Annotated[str, _one_of("way to prune", PRUNERS)] | None = None
    experiment: str | None = None
    output_path: Annotated[str, BeforeValidator(_path), Field(min_length=1)] | None = None
    note: str = ""
    maximize: Annotated[str, Field(min_length=1)] | None = None
    minimize: Annotated[str, Field(min_length=1)] | None = None
    seed: Annotated[int, Field(ge=0)] | None = None

    def seed_or_new(self) -> int:
        return new_seed() if self.seed is None else self.seed

    def objective(self) -> Objective | None:
        if self.maximize and self.minimize:
            raise ExpmanError("A run has one objective. Give maximize or minimize, not both.")
        if not (text := self.maximize or self.minimize):
            return None
        metric, _, statistic = text.rpartition(":")
        if not metric or statistic not in STATISTICS:
            metric, statistic = text, "last"
        return Objective(metric, bool(self.maximize), statistic)


Options = TypeVar("Options", bound=LaunchOptions)


def check(model: type[Options], given: Mapping[str, Any]) -> Options:
    try:
        return model.model_validate(
            {name: value for name, value in given.items() if value is not None}
        )
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] != "extra_forbidden":
            raise ExpmanError(f"{name}={given[name]!r} is wrong. {first['msg']}.") from None
        raise no_such_option(model, name) from None


def no_such_option(model: type[LaunchOptions], name: str) -> ExpmanError:
    if name in RunOptions.model_fields:
        return ExpmanError(
            f"A run's {name} is set when it is submitted, and a resume cannot change it."
        )
    hint = (
        suggest(OTHER_NAMES.get(name, name), model.model_fields)
        or f" The options are: {', '.join(model.model_fields)}."
    )
    is_run = model is RunOptions
    advice = "Parameters go in a dict, after the function." if is_run else SAME_PARAMETERS
    return ExpmanError(f"There is no option {name!r}.{hint} {advice}")


def new_seed() -> int:
    """Not from `random`, which a notebook may have seeded."""
    return int.from_bytes(os.urandom(4), "big")
