"""Cluster profiles: the built-in ones, under those in the site's, user's and project's files."""

from __future__ import annotations

import codecs
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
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
from ..store.project import CONFIG_NAME
from . import pbs

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


# The clusters that need no profile, each with a command that it needs on PATH.
_BUILT_IN = {"local": "", "slurm": "sbatch", "pbs": "qselect"}
# dask-jobqueue's earlier names, which sites' recipes still have.
_RENAMED = {
    "project": "account",
    "job_extra": "job_extra_directives",
    "env_extra": "job_script_prologue",
    "header_skip": "job_directives_skip",
}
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


def _gpus(value: object) -> int | str:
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
    return text.strip().removeprefix("#SBATCH").removeprefix("#PBS").strip()


Size = Annotated[str, BeforeValidator(_size)]
Duration = Annotated[str, BeforeValidator(_duration)]
Word = Annotated[str, BeforeValidator(_word)]
Variables = Annotated[dict[str, str], BeforeValidator(_variables)]
Directive = Annotated[str, AfterValidator(_one_line)]
Gpus = Annotated[int | str, BeforeValidator(_gpus)]
Count = Annotated[int, Field(ge=1)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\n\x00]*$")]
Lines = Annotated[list[str], BeforeValidator(_listed)]


class JobSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    queue: Word | None = None
    account: Word | None = None
    cores: Count | None = None
    memory: Size | None = None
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
    scheduler: Annotated[Literal["local", "slurm", "pbs", "torque"], BeforeValidator(_lower)]
    gpus: Gpus | None = None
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


Tables = dict[str, dict[str, Any]]  # by cluster


def config_files(project_root: Path) -> list[Path]:
    """Return the files that can hold profiles. Each overrides those before it, key by key."""
    folders = (
        platformdirs.site_config_path("expman"),
        platformdirs.user_config_path("expman"),
        project_root,
    )
    return [folder / CONFIG_NAME for folder in folders]


def _built_in() -> dict[str, dict[str, Any]]:
    return {name: {} for name, command in _BUILT_IN.items() if not command or shutil.which(command)}


def names(project_root: Path) -> list[str]:
    return sorted(
        {*_built_in(), *(name for path in config_files(project_root) for name in defined_in(path))}
    )


def resolve(
    name: str,
    project_root: Path,
    overrides: dict[str, Any],
    read: Callable[[Path], Tables] | None = None,
) -> Profile:
    tables = _built_in()
    sources: dict[str, Path] = {}
    for path in config_files(project_root):
        for cluster, table in (read or defined_in)(path).items():
            tables[cluster] = _merged(tables.get(cluster, {}), table)
            if cluster == name:
                _validate({"scheduler": "local", **table}, f"{path}, [clusters.{name}]")
                sources[name] = path
    if name not in tables:
        hint = (
            f" Its command {_BUILT_IN[name]} is not on PATH here."
            if name in _BUILT_IN
            else suggest(name, tables)
        )
        raise ExpmanError(
            f"There is no cluster {name!r}.{hint} Choose from: {', '.join(sorted(tables))}; "
            f"or describe it under [clusters.{name}] in {project_root / CONFIG_NAME}."
        )
    if "scheduler" not in tables[name] and name in _BUILT_IN:
        tables[name]["scheduler"] = (
            pbs.dialect() if name == "pbs" and "ssh" not in tables[name] else name
        )
    if "scheduler" not in tables[name]:
        raise ExpmanError(
            f'{sources[name]}, [clusters.{name}]: add scheduler = "slurm", "pbs", "torque" or "local".'
        )
    return _validate(_merged(tables[name], overrides), f"The cluster {name!r}")


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    inner = {
        k: {**base[k], **v}
        for k, v in over.items()
        if isinstance(v, dict) and isinstance(base.get(k), dict)
    }
    return {**base, **over, **inner}


def _validate(table: dict[str, Any], where: str) -> Profile:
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


def defined_in(path: Path) -> Tables:
    return parse(read_text(path), path)


def read_text(path: Path) -> str:
    try:
        return _decode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise ExpmanError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError as error:
        raise ExpmanError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def parse(text: str, path: Path) -> Tables:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ExpmanError(f"{path} is not valid TOML: {error}.") from None
    clusters = document.pop("clusters", {})
    for key in document:
        raise ExpmanError(f"{path}: there is no key {key!r}. Settings go under [clusters.NAME].")
    if not isinstance(clusters, dict) or not all(isinstance(t, dict) for t in clusters.values()):
        raise ExpmanError(f"{path}: settings go under [clusters.NAME], one table for each cluster.")
    return {name: _respelled(table) for name, table in clusters.items()}


def standard_key(key: str) -> str:
    # dask-jobqueue's YAML spells its keys with hyphens.
    return _RENAMED.get(key := key.replace("-", "_"), key)


def _respelled(table: dict[str, Any]) -> dict[str, Any]:
    return {
        standard_key(key): _respelled(v) if key == "driver" and isinstance(v, dict) else v
        for key, v in table.items()
    }


def _decode(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = re.sub(r"\r\n?", "\n", data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    # A recipe pasted from a web page has no-break spaces, in its indents and around its = signs.
    return re.sub(r"(?m)^[\w\s.-]*=?\s*", lambda key: key[0].replace("\xa0", " "), text)
