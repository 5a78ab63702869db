"""The options that say what each worker gets. The other options are added to these."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from ..clusters.profile_keys import Count, Duration, Gpus, Size, Variables, Word
from ..model.errors import ExpmanError, suggest
from .option import Option, option_of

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
    "ntasks": "ranks",
    "world_size": "ranks",
}


class Resources(BaseModel):
    """The options that override a cluster's profile."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cores: Annotated[Count | None, Option("Cores for each worker.", "N")] = None
    memory: Annotated[Size | None, Option("Memory for each worker, such as 16GB.", "SIZE")] = None
    gpus: Annotated[
        Gpus | None,
        Option(
            "GPUs for each worker, such as 1 or a100:2. With 0.25, four workers share one GPU.",
            "N",
            accepts=float | str,
        ),
    ] = None
    per_job: Annotated[
        Count | None,
        Option(
            "Workers in each job. Default: 1, or as many as share a GPU or fill a whole node.", "N"
        ),
    ] = None
    walltime: Annotated[Duration | None, Option("Time limit of each job, such as 4h.", "TIME")] = (
        None
    )
    queue: Annotated[
        Word | None, Option("The scheduler's queue, or partition.", "NAME", accepts=str | int)
    ] = None
    account: Annotated[Word | None, Option("The account to charge.", "NAME", accepts=str | int)] = (
        None
    )
    env: Annotated[
        Variables | None,
        Option("Environment variables for the trials.", "NAME=VALUE", accepts=dict[str, Any]),
    ] = None

    @field_validator("*", mode="before")
    @classmethod
    def _among_choices(cls, value: object, info: ValidationInfo) -> object:
        name = str(info.field_name)
        option = option_of(cls, name)
        if option.choices and value is not None and value not in option.choices:
            raise ExpmanError(
                f"There is no {option.noun or name} {value!r}.{suggest(str(value), option.choices)} "
                f"Choose from: {', '.join(option.choices)}."
            )
        return value
