"""Cluster profiles: the built-in ones, under those in the site's, user's and project's files."""

from __future__ import annotations

import codecs
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from ..model.errors import ExpmanError, suggest
from ..store.project import CONFIG_NAME
from .jobqueue_yaml import standard_key
from .profile_keys import Profile, validated
from .schedulers import DEFAULT, SCHEDULERS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


# The clusters that need no profile, each with a command that it needs on PATH.
_BUILT_IN = {name: s.found_by for name, s in SCHEDULERS.items() if s.found_by is not None}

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
                validated({"scheduler": DEFAULT.name, **table}, f"{path}, [clusters.{name}]")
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
        tables[name]["scheduler"] = name if "ssh" in tables[name] else SCHEDULERS[name].dialect()
    if "scheduler" not in tables[name]:
        choices = " or ".join(f'"{choice}"' for choice in SCHEDULERS)
        raise ExpmanError(f"{sources[name]}, [clusters.{name}]: add scheduler = {choices}.")
    return validated(_merged(tables[name], overrides), f"The cluster {name!r}")


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    inner = {
        k: {**base[k], **v}
        for k, v in over.items()
        if isinstance(v, dict) and isinstance(base.get(k), dict)
    }
    return {**base, **over, **inner}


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
