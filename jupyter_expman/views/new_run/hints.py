"""What a file's text suggests: its functions, their parameters and defaults, and its metrics.

These only label the form's fields. An empty field is not passed, so a wrong hint changes no trial.
"""

from __future__ import annotations

import ast
import importlib.util
import json
import re
import reprlib
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ...freezing.programs.notebooks import reading
from ...freezing.programs.notebooks.assignments import Assignments
from ...freezing.programs.notebooks.cells import statements
from ...freezing.programs.scripts import NOTEBOOK
from ...model.errors import ExpmanError
from ...model.secrets import MASK, is_secret

Defaults = dict[str, str | None]  # as text; None where a value is needed

_MOST_PARAMETERS = 200
_LONGEST_DEFAULT = 200
_LARGEST_SOURCE_BYTES = 2 << 20
_TAKES_A_SIGNATURE = re.compile(
    r"(fire\.)?Fire|typer\.run|tyro\.cli|(jsonargparse\.)?(CLI|auto_cli)"
    r"|(\w+\.)?HfArgumentParser|simple_parsing\.parse|\w+\.add_arguments"
)
_SWITCHES = {"store_true": "False", "store_false": "True", "count": "0"}


class Hints(NamedTuple):
    """Of one way to run a file: as a whole, or one of its functions."""

    parameters: Defaults
    takes_any: bool
    suggests: bool = False  # it looks like an Optuna objective


class Reading(NamedTuple):
    ways: dict[str, Hints]  # by function, and "" for the whole file; the likeliest first
    metrics: list[str]
    kernel: str = ""
    remark: str = ""


def read(path: Path) -> Reading:
    """A file that cannot be read here may suit another Python, so that is only a remark."""
    stat = path.stat()
    return _read(path, stat.st_mtime_ns, stat.st_size)


@lru_cache(maxsize=8)
def _read(path: Path, mtime_ns: int, size: int) -> Reading:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)
            if path.suffix == NOTEBOOK:
                return _notebook(path)
            if size > _LARGEST_SOURCE_BYTES:
                raise ValueError("It is too large")
            source = importlib.util.decode_source(path.read_bytes())
            return _python_file(path, ast.parse(source, path.name))
    except (ExpmanError, SyntaxError, ValueError, LookupError, RecursionError) as error:
        remark = f"The parameters of {path.name} cannot be listed. {error}"
        return Reading({"": Hints({}, takes_any=True)}, [], remark=remark)


def _python_file(path: Path, tree: ast.Module) -> Reading:
    functions = {
        node.name: _function(node)
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
    }
    whole = Hints(_shown(_arguments(path, tree)), takes_any=True)
    with_trial = {
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and any(a.arg == "trial" for a in node.args.args)
    }
    does_something = any(
        isinstance(node, ast.If | ast.For | ast.While | ast.With)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
        for node in tree.body
    )

    def likelihood(name: str) -> int:
        if not name:
            return 4 if whole.parameters else 2 * does_something
        return 3 if name in with_trial else 1 + (name in ("train", "main", "run", "objective"))

    ways = {"": whole, **functions}
    return Reading({n: ways[n] for n in sorted(ways, key=likelihood, reverse=True)}, _metrics(tree))


def _function(node: ast.FunctionDef) -> Hints:
    names = {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}
    suggests = any(name.startswith("suggest_") for name in names) and "create_study" not in names
    return Hints(_shown(_signature(node)), bool(node.args.kwarg) or suggests, suggests)


def _signature(node: ast.FunctionDef) -> Iterator[tuple[str, str | None]]:
    given = node.args
    padded = [*[None] * len(given.args), *given.defaults][len(given.defaults) :]
    pairs = zip([*given.args, *given.kwonlyargs], [*padded, *given.kw_defaults], strict=True)
    return ((name.arg, _text(default)) for name, default in pairs if name.arg != "trial")


def _text(default: ast.expr | None) -> str | None:
    """`field(default=3)` and `typer.Option(3)` stand for 3."""
    if isinstance(default, ast.Call) and _called(default) in ("field", "Field", "Option"):
        inner = [*(k.value for k in default.keywords if k.arg == "default"), *default.args]
        return ast.unparse(inner[0]) if inner else ""
    return ast.unparse(default) if default else None


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _shown(found: Iterator[tuple[str, str | None]]) -> Defaults:
    shown: Defaults = {}
    for name, text in found:
        if len(shown) == _MOST_PARAMETERS:
            break
        value: object = text
        with suppress(ValueError, SyntaxError, TypeError):
            value = ast.literal_eval(text or "")
        shown.setdefault(name, MASK if is_secret(name, value) else text and text[:_LONGEST_DEFAULT])
    return shown


def _arguments(path: Path, tree: ast.Module) -> Iterator[tuple[str, str | None]]:
    """Yield what the parsers that we know are told."""
    defined = {n.name: n for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        texts = [a.value for a in call.args if isinstance(a, ast.Constant)]
        names, called = [text for text in texts if isinstance(text, str)], _called(call)
        if called in ("add_argument", "option") and names:
            yield from _option(names, keywords)
        elif called.startswith("DEFINE_") and names:
            yield names[0], _text(next(iter(call.args[1:]), keywords.get("default")))
        elif called == "main" and ast.unparse(call.func) == "hydra.main":
            yield from _of_hydra(path, names, keywords)
        elif call.args and _TAKES_A_SIGNATURE.fullmatch(ast.unparse(call.func)):
            for part in ast.walk(call.args[0]):
                yield from _fields(defined, getattr(part, "id", ""))
        elif called == "command":  # of Typer. Those of click have no defaults in the signature.
            for node in defined.values():
                if isinstance(node, ast.FunctionDef) and node.decorator_list == [call]:
                    yield from _signature(node)


def _option(
    names: list[str], keywords: dict[str | None, ast.expr]
) -> Iterator[tuple[str, str | None]]:
    constants = {
        key: node.value for key, node in keywords.items() if isinstance(node, ast.Constant)
    }
    if (action := constants.get("action")) in ("help", "version"):
        return
    flag = next((name for name in names if name.startswith("--")), names[0])
    is_needed = constants.get("required") or not (flag.startswith("-") or "nargs" in keywords)
    default = _SWITCHES.get(str(action), "False" if constants.get("is_flag") else "")
    yield (
        flag.partition("/")[0].strip().lstrip("-").replace("-", "_"),
        _text(keywords["default"]) if "default" in keywords else None if is_needed else default,
    )


def _fields(
    defined: dict[str, ast.FunctionDef | ast.ClassDef], name: str, prefix: str = ""
) -> Iterator[tuple[str, str | None]]:
    """Those of a function, or of a dataclass with the dataclasses inside it."""
    if isinstance(node := defined.get(name), ast.FunctionDef):
        yield from _signature(node)
    elif node:
        others = {key: value for key, value in defined.items() if key != name}
        for field in node.body:
            if isinstance(field, ast.AnnAssign):
                own, kind = prefix + ast.unparse(field.target), ast.unparse(field.annotation)
                inner = [*_fields(others, kind, f"{own}.")]
                yield from inner or [(own, _text(field.value))]


def _of_hydra(
    path: Path, given: list[str], keywords: dict[str | None, ast.expr]
) -> Iterator[tuple[str, str | None]]:
    """Only the main file's keys. Its `defaults` are Hydra's to put together."""
    named = dict(zip(("config_path", "config_name"), given, strict=False))
    named |= {
        str(k): str(v.value or "") for k, v in keywords.items() if isinstance(v, ast.Constant)
    }
    name = named.get("config_name", "").removesuffix(".yaml")
    file = path.parent / named.get("config_path", "") / f"{name}.yaml"
    with suppress(OSError, yaml.YAMLError):  # then the user names the parameters
        if file.is_file() and file.stat().st_size <= _LARGEST_SOURCE_BYTES:
            if isinstance(config := yaml.safe_load(file.read_bytes()), dict):
                yield from _leaves({k: config[k] for k in config if k not in ("defaults", "hydra")})


def _leaves(config: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif not str(key).startswith("_"):
            text = reprlib.repr(value) if isinstance(value, list) else repr(value)
            yield f"{prefix}{key}", None if value == "???" else text


def _notebook(path: Path) -> Reading:
    cells = reading.read(path)
    tree = ast.Module([statement for _, statement in statements(cells)], [])
    tagged = [cell for cell in cells if "parameters" in cell["tags"]]
    found = _shown(_assigned([node for _, node in statements(tagged or cells)], bool(tagged)))
    assignments = Assignments(path.name, cells)
    for name in [*found]:
        try:
            assignments.sites([name])
        except ExpmanError:  # it is overwritten before it is used, so it is no setting
            del found[name]
    saved = json.loads(path.read_text("utf-8-sig"))
    kernel = str(saved.get("metadata", {}).get("kernelspec", {}).get("name", ""))
    sources = "\n".join("".join(cell.get("source", "")) for cell in saved.get("cells", ()))
    swept = re.findall(r"%expman\s+run\s+(\w+)(?!\S)", sources)
    remark = (
        f"Each trial runs this whole notebook, and skips its %expman lines. To sweep only {swept[0]}, "
        "run its line in the notebook, or move the function to a .py file."
        if swept
        else ""
    )
    return Reading({"": Hints(found, takes_any=True)}, _metrics(tree), kernel, remark)


def _assigned(nodes: list[ast.stmt], is_tagged: bool) -> Iterator[tuple[str, str | None]]:
    """Outside a `parameters` cell, only a plain value looks like a setting."""
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = [*zip(target.elts, node.value.elts, strict=False)]
            for name, value in pairs:
                if isinstance(name, ast.Name) and (is_tagged or _is_plain(value)):
                    yield name.id, ast.unparse(value)


def _is_plain(node: ast.expr) -> bool:
    """An empty list is one that the notebook fills."""
    try:
        return ast.literal_eval(node) not in ([], {}, ())
    except (ValueError, TypeError):
        return False


def _metrics(tree: ast.Module) -> list[str]:
    found: list[object] = []
    for node in ast.walk(tree):
        parts: list[ast.expr | None] = []
        if isinstance(node, ast.Call) and _called(node) in ("log", "log_metrics"):
            found += [keyword.arg for keyword in node.keywords]
            parts = [*node.args[:1]]
        elif isinstance(node, ast.Return):
            parts = [node.value]
        keys = (key for part in parts if isinstance(part, ast.Dict) for key in part.keys)
        found += [key.value for key in keys if isinstance(key, ast.Constant)]
    names = (name for name in found if isinstance(name, str) and name not in ("step", "model"))
    return sorted({*names})[:_MOST_PARAMETERS]
