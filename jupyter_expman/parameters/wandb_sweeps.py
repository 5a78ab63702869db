"""Reads a W&B sweep file."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ..model.errors import ExpmanError, no_such_file, suggest
from . import distributions
from .distributions import Distribution, Rounded
from .grid import Inner, fixed
from .tables.csv_files import decoded

_KEYS = (
    *("program", "command", "method", "metric", "metrics", "parameters", "run_cap"),
    *("early_terminate", "name", "description", "project", "entity", "apiVersion", "kind"),
)
_OF_WANDBS_SERVERS = ("job", "image_uri", "scheduler", "controller")
_METHODS = ("grid", "random", "bayes")
_RANGE_KEYS = ("distribution", "min", "max", "q")
# Ours, and what its ends are made from the file's. Where those are logarithms, W&B takes them as natural ones.
_RANGES = {
    "uniform": ("uniform", float),
    "int_uniform": ("randint", lambda end: end),
    "log_uniform": ("loguniform", math.exp),
    "log_uniform_values": ("loguniform", float),
    "inv_log_uniform": ("loguniform", lambda end: math.exp(-end)),
    "inv_log_uniform_values": ("loguniform", float),
    "q_uniform": ("uniform", float),
    "q_log_uniform": ("loguniform", math.exp),
    "q_log_uniform_values": ("loguniform", float),
}

_BELLS = {
    "normal": "normal",
    "q_normal": "normal",
    "log_normal": "lognormal",
    "q_log_normal": "lognormal",
}


class _Loader(yaml.SafeLoader):
    """As in W&B, 1e-3 is a number. A key that is given twice would lose its first values."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen: list[Any] = []
        for key, _ in node.value:
            if key.value in seen and key.value != "<<":
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value} is given twice", problem_mark=key.start_mark
                )
            seen.append(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    list("-+.0123456789"),
)


@dataclass
class SweepFile:
    params: dict[str, Any]
    program: str
    command: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def read(path: Path) -> SweepFile:
    if not path.is_file():
        raise ExpmanError(no_such_file(path, path, "*.y*ml"))
    try:
        given = yaml.load(decoded(path.read_bytes())[0].replace("\xa0", " "), _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        said = f"in line {mark.line + 1}: {error.problem}" if mark else f"at all: {error}"  # type: ignore[attr-defined]
        raise ExpmanError(f"{path.name} cannot be read as YAML, {said}.") from None
    return of(given, path.name)


def of(given: Any, name: str) -> SweepFile:
    """`given` is what `wandb.sweep` takes."""
    try:
        return _sweep(given, name)
    except ExpmanError as error:
        raise ExpmanError(f"In {name}, {error}") from None


def _sweep(given: Any, name: str) -> SweepFile:
    if not isinstance(given, dict) or "parameters" not in given:
        hint = suggest("parameters", map(str, given), 0.7) if isinstance(given, dict) else ""
        raise ExpmanError(
            f"there is no `parameters`, so it is not a W&B sweep file.{hint and ' One of its keys is misspelled.'}"
        )
    _check_keys("", given, [*_KEYS, *_OF_WANDBS_SERVERS])
    if (method := given.get("method")) not in _METHODS:
        raise ExpmanError(f"method is {method!r}. Choose from: {', '.join(_METHODS)}.")
    if not isinstance(command := given.get("command") or [], list):
        raise ExpmanError("command must be a list, with one word on each line.")
    params = {
        key: _values(key, one, method)
        for key, one in _mapping("parameters", given["parameters"]).items()
    }
    sweep = SweepFile(
        {
            key: v.values if isinstance(v, Inner) else fixed(v) if type(v) in (list, dict) else v
            for key, v in params.items()
        },
        str(given.get("program") or ""),
        [str(word) for word in command],
    )
    passed_over = [key for key in _OF_WANDBS_SERVERS if key in given]
    sweep.options = {
        "strategy": method,
        "max_trials": given.get("run_cap"),
        "note": ": ".join(str(given[key]) for key in ("name", "description") if given.get(key)),
        "env": {
            f"WANDB_{key.upper()}": str(given[key])
            for key in ("project", "entity")
            if given.get(key)
        },
    }
    metrics = given.get("metrics") or ([given["metric"]] if given.get("metric") else [])
    for metric in metrics:
        goal = _mapping("metric", metric).get("goal", "minimize")
        if not metric.get("name") or goal not in ("minimize", "maximize") or len(metrics) > 2:
            raise ExpmanError("each metric needs a name and a goal. There can be two metrics.")
        sweep.options[goal] = [*sweep.options.get(goal, ()), str(metric["name"])]
        passed_over += [f"metric.{key}" for key in metric if key not in ("name", "goal")]
    if early := given.get("early_terminate"):
        sweep.options["prune"] = "halving"
        same = {"type": "hyperband", "min_iter": 3, "eta": 3}
        passed_over += [
            f"early_terminate.{k}"
            for k, v in _mapping("early_terminate", early).items()
            if same.get(k) != v
        ]
    if passed_over:
        rungs = " Trials are judged after 3, 9, 27, … points of the metric." * (
            "early_terminate." in str(passed_over)
        )
        sweep.warnings.append(
            f"In {name}, these keys have no effect here: {', '.join(passed_over)}.{rungs}"
        )
    return sweep


def _mapping(place: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, dict) or not given:
        raise ExpmanError(
            f"{place} must have keys below it, but it is {given!r}. Check the indentation."
        )
    return {str(key): value for key, value in given.items()}


def _check_keys(place: str, given: dict[str, Any], known: list[str]) -> None:
    for key in (key for key in given if key not in known):
        raise ExpmanError(
            f"the key {place}{key} is not supported.{suggest(str(key), known, 0.7) or ' Remove it.'}"
        )


def _values(name: str, given: Any, method: str) -> Any:
    """Return a constant, a distribution, the values to try, or a dict of these."""
    if not isinstance(given, dict):
        raise ExpmanError(f"{name} needs `value:`, `values:`, or `min:` and `max:` below it.")
    if "parameters" in given:
        _check_keys(f"{name}.", given, ["parameters"])
        inside = _mapping(f"{name}.parameters", given["parameters"])
        return {key: _values(f"{name}.{key}", one, method) for key, one in inside.items()}
    if "value" in given:
        _check_keys(f"{name}.", given, ["value", "distribution"])
        return given["value"]
    if "values" in given:
        _check_keys(f"{name}.", given, ["values", "distribution"])
        if not isinstance(given["values"], list) or not given["values"]:
            raise ExpmanError(f"{name}.values must be a list, such as [32, 64].")
        return Inner(given["values"])
    is_bell = "distribution" not in given and given.keys() >= {"mu", "sigma"}
    if is_bell or str(given.get("distribution")) in _BELLS:
        return _bell(name, given, method)
    return _range(name, given, method)


def _bell(name: str, given: dict[str, Any], method: str) -> Distribution:
    is_rounded = (written := given.get("distribution", "normal")).startswith("q_")
    _check_keys(f"{name}.", given, ["distribution", "mu", "sigma", *["q"] * is_rounded])
    if method == "grid":
        raise _not_listable(name)
    step = given.get("q", 1.0) if is_rounded else None
    try:
        return distributions.of(_BELLS[written], given.get("mu", 0), given.get("sigma", 1), step)
    except ExpmanError as error:
        raise ExpmanError(f"{name} cannot be sampled: {error}") from None


def _not_listable(name: str) -> ExpmanError:
    return ExpmanError(
        f"method is grid, but {name} is a range. List its values, or use method: random."
    )


def _range(name: str, given: dict[str, Any], method: str) -> Inner | Distribution:
    ends = given.get("min"), given.get("max")
    written = given.get(
        "distribution", "int_uniform" if set(map(type, ends)) == {int} else "uniform"
    )
    if written not in _RANGES:
        raise ExpmanError(
            f"{name}.distribution is {written}, which is not supported. Choose from: {', '.join([*_RANGES, *_BELLS])}."
        )
    _check_keys(
        f"{name}.", given, [*_RANGE_KEYS[: 3 + written.startswith("q_")], "value", "values"]
    )
    if not all(type(end) in (int, float) for end in ends):
        raise ExpmanError(
            f"{name} needs numbers for min and max, and has {ends[0]!r} and {ends[1]!r}."
        )
    kind, convert = _RANGES[written]
    try:
        low, high = map(convert, ends[::-1] if written == "inv_log_uniform" else ends)
        drawn = (
            Rounded(kind, low, high, given.get("q", 1.0))
            if written.startswith("q_")
            else Distribution(kind, low, high)
        )
    except (ExpmanError, OverflowError) as error:
        raise ExpmanError(f"{name} cannot be sampled: {error}") from None
    if method != "grid":
        return drawn
    if written not in ("int_uniform", "q_uniform"):
        raise _not_listable(name)
    step = drawn.step if isinstance(drawn, Rounded) else 1
    count = min(int((high - low) / step + 1e-8) + 1, 1_000_000)
    values = (given["min"] + n * step for n in range(count))
    return Inner([value if isinstance(value, int) else float(f"{value:.12g}") for value in values])
