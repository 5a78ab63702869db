"""The keys of a cluster's profile, with the values that each takes."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from ..model.errors import ExpmanError, suggest
from ..model.units import parse_duration, parse_gpus, parse_size
from .schedulers import SCHEDULERS
from .schedulers.batch import BatchScheduler

# These shape Dask's own workers, which here only carry messages.
_DASKS_OWN = {
    *(
        "dashboard_address",
        "death_timeout",
        "extra",
        "job_name",
        "local_directory",
        "log_directory",
    ),
    *("n_workers", "name", "nanny", "processes", "protocol", "scheduler_options", "security"),
    *("shared_temp_directory", "silence_logs", "worker_command", "worker_extra_args"),
}


def _size(value: object, info: ValidationInfo) -> str:
    parse_size(str(info.field_name), value)
    return str(value).strip()


def _duration(value: object, info: ValidationInfo) -> str:
    parse_duration(str(info.field_name), value)
    return str(value).strip()


def _word(value: object, info: ValidationInfo) -> str:
    # These go unquoted into a job script's header.
    text = str(value).strip()
    if not isinstance(value, str | int) or not re.fullmatch(r"[\w.,@:+/=-]+", text):
        raise ExpmanError(
            f"{info.field_name}={value!r} must be one word, with no spaces or quotes."
        )
    return text


def _gpus(value: object) -> int | float | str:
    kind, count = parse_gpus(value)
    return f"{kind}:{count}" if kind else count


def _host(value: object) -> str:
    text = str(value).strip()
    if not re.fullmatch(r"\w[\w.@:/\[\]-]*", text):
        raise ExpmanError(
            f"ssh={value!r} must be a host, user@host, or a name from ~/.ssh/config. "
            "Options, such as a port or a jump host, go in that file."
        )
    return text


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _lower(value: object) -> str:
    return str(value).strip().lower()


def _scheduler(value: object) -> str:
    if (name := _lower(value)) not in SCHEDULERS:
        raise ExpmanError(
            f"scheduler = {value!r} is wrong.{suggest(name, SCHEDULERS)} Choose from: {', '.join(SCHEDULERS)}."
        )
    return name


def _variables(env: object) -> object:
    if not isinstance(env, dict):
        raise ExpmanError(
            f"env={env!r} must give names and values, as in {{'WANDB_MODE': 'offline'}}."
        )
    for name, value in env.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(name)) or "\0" in str(value):
            raise ExpmanError(f"env has {name!r}, which cannot be an environment variable.")
    return {name: str(value) for name, value in env.items()}


def _one_line(text: str) -> str:
    if "\n" in text:
        raise ExpmanError(f"The directive {text!r} has a line break. Give each as its own item.")
    for scheduler in SCHEDULERS.values():
        if isinstance(scheduler, BatchScheduler):
            text = text.strip().removeprefix(scheduler.directive_prefix)
    return text.strip()


Size = Annotated[str, BeforeValidator(_size)]
Duration = Annotated[str, BeforeValidator(_duration)]
Word = Annotated[str, BeforeValidator(_word)]
Variables = Annotated[dict[str, str], BeforeValidator(_variables)]
Directive = Annotated[str, AfterValidator(_one_line)]
Gpus = Annotated[int | float | str, BeforeValidator(_gpus)]
Count = Annotated[int, Field(ge=1)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\n\x00]*$")]
Lines = Annotated[list[str], BeforeValidator(_listed)]


class JobSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    queue: Word | None = None
    account: Word | None = None
    cores: Count | None = None
    memory: Size | None = None
    gpus: Gpus | None = None
    walltime: Duration | None = None
    python: Text | None = None
    job_cpu: Count | None = None
    job_mem: Size | None = None
    resource_spec: Word | None = None
    shebang: Annotated[str, Field(pattern=r"^#![^\n]+$")] | None = None
    job_script_prologue: Lines | None = None
    job_script_epilogue: Lines | None = None
    job_extra_directives: Annotated[list[Directive], BeforeValidator(_listed)] | None = None
    job_directives_skip: Lines | None = None


class Profile(JobSettings):
    scheduler: Annotated[str, BeforeValidator(_scheduler)]
    per_job: Count | None = None
    successors: Annotated[int, Field(ge=0, le=100)] | None = None
    poll: Duration | None = None
    grace: Duration | None = None
    interface: Word | None = None
    scratch: Text | None = None
    allocation: Annotated[Literal["jobs", "single"], BeforeValidator(_lower)] = "jobs"
    ssh: Annotated[str, BeforeValidator(_host)] | None = None
    workdir: Text | None = None
    launcher: Annotated[
        list[Text], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)
    ] = []
    env: Variables = {}
    driver: JobSettings = JobSettings()
    unused: list[str] = Field([], alias="\0unused")  # under a key that no file has


def validated(table: dict[str, Any], where: str) -> Profile:
    try:
        used = {key: value for key, value in table.items() if key not in _DASKS_OWN}
        return Profile.model_validate({**used, "\0unused": sorted(_DASKS_OWN & set(table))})
    except ExpmanError as error:
        raise ExpmanError(f"{where}: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            model = JobSettings if key.startswith("driver.") else Profile
            known = [name for name in model.model_fields if name != "unused"]
            hint = suggest(str(first["loc"][-1]), known) or f" The keys are: {', '.join(known)}."
            raise ExpmanError(f"{where}: there is no key {key!r}.{hint}") from None
        raise ExpmanError(
            f"{where}: {key} = {first['input']!r} is wrong. {first['msg']}."
        ) from None
