"""Reads from a script's source which arguments it takes: argparse's, click's or tyro's."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from .command_lines import Argument

# With these, a program takes more arguments than its own add_argument calls show.
_OPEN_ENDED = re.compile(
    r"parse_known_args|add_subparsers|parents\s*=|fromfile_prefix|\w+ArgumentParser|add_argparse_args"
    r"|jsonargparse|configargparse|simple_parsing|\(\s*(parser|ap)\s*[,)]"
)
_GROUPS = (".add_argument_group", ".add_mutually_exclusive_group")


def trees(sources: Iterable[str]) -> Iterator[tuple[str, ast.Module]]:
    """The first is the script. A package is frozen whole, with modules that it may never import."""
    for index, source in enumerate(sources):
        with suppress(SyntaxError, ValueError):
            tree = ast.parse(source)
            if index:  # a module's own command line is not the script's
                tree.body = [
                    s
                    for s in tree.body
                    if not (isinstance(s, ast.If) and "__main__" in ast.unparse(s.test))
                ]
            yield source, tree


def declared(sources: Iterable[str]) -> tuple[list[Argument], bool]:
    """Return a program's arguments. Also tell whether those are surely all."""
    found, is_whole, parsers = [], True, 0
    defaults: dict[str | None, ast.keyword] = {}
    for source, tree in trees(sources):
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        tops = _above_subcommands(tree, calls)
        for node in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
            called = ast.unparse(node.func)
            parsers += called.endswith("ArgumentParser")
            if called.endswith((".add_argument", "click.option", "click.argument")):
                words = [
                    a.value
                    for a in node.args
                    if isinstance(a, ast.Constant) and isinstance(a.value, str)
                ]
                is_whole &= (
                    len(words) == len(node.args)
                    and not _OPEN_ENDED.search(source)
                    and "click" not in called
                )
                if any(words):
                    is_early = called.rpartition(".")[0] in tops
                    found.append(
                        replace(_argument(words, node.keywords), is_before_command=is_early)
                    )
            elif called.endswith(".add_subparsers"):
                is_whole = False
                dest = str(_literals(node.keywords, ["dest"]).get("dest", "command"))
                found.append(Argument(dest, (), "command", is_before_command=True))
            elif called.endswith(".set_defaults"):
                defaults |= {k.arg: k for k in node.keywords}
    return [
        _with_default(a, defaults.get(a.dest)) for a in found
    ], is_whole and parsers == 1 and bool(found)


def _above_subcommands(tree: ast.Module, calls: list[ast.Call]) -> set[str]:
    """Name the variables that hold a parser which has subcommands, or a group of its arguments."""
    made_by = {
        ast.unparse(node.targets[0]): ast.unparse(node.value.func)
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
    }
    called = (ast.unparse(call.func) for call in calls)
    tops = {name.rpartition(".")[0] for name in called if name.endswith(".add_subparsers")}
    tops = {name for name in tops if not made_by.get(name, "").endswith(".add_parser")}
    return tops | {
        n for n, by in made_by.items() if by.endswith(_GROUPS) and by.rpartition(".")[0] in tops
    }


def _literals(keywords: list[ast.keyword], names: list[str]) -> dict[str, object]:
    found = {}
    for keyword in (k for k in keywords if k.arg in names):
        with suppress(ValueError, TypeError):
            found[str(keyword.arg)] = ast.literal_eval(keyword.value)
    return found


def _with_default(argument: Argument, keyword: ast.keyword | None) -> Argument:
    if keyword is None:
        return argument
    literals = {name: value for name, value in argument.literals.items() if name != "default"}
    given = _literals([ast.keyword("default", keyword.value)], ["default"])
    return replace(argument, literals={**literals, **(given or {"computed_default": True})})


def _argument(words: list[str], keywords: list[ast.keyword]) -> Argument:
    given = {k.arg: ast.unparse(k.value).strip("'") for k in keywords}
    literals = _literals(keywords, ["const", "default", "choices", "nargs"])
    literals |= {"type": given["type"]} if "type" in given else {}
    literals |= {"computed_default": True} if "default" in given.keys() - literals.keys() else {}
    flags = tuple(
        sorted(
            (word.partition("/")[0] for word in words if word[:1] == "-"),
            key=lambda f: f[:2] != "--",
        )
    )
    dest = given.get("dest", (flags or words)[0].lstrip("-").replace("-", "_"))
    action = given.get("action", "store").rpartition(".")[2]
    if any("/--no-" in word for word in words):
        action = "BooleanOptionalAction"
    elif given.get("is_flag") == "True":
        action = "store_false" if literals.get("default") is True else "store_true"
    elif given.get("multiple") == "True":
        action = "append"
    elif given.get("type") == "bool":
        action = "bool"
    nargs = given.get("nargs", "")
    is_required = given.get("required") == "True" if flags else nargs not in ("?", "*")
    return Argument(dest, flags, action, nargs not in ("", "?"), is_required, literals)


def fields(sources: Iterable[str]) -> list[Argument]:
    """Return what tyro could make an argument of: each class's fields, and each function's parameters."""
    found: list[Argument] = []
    for _, tree in trees(sources):
        has_switches = not any(
            isinstance(n, ast.keyword)
            and n.arg == "config"
            and "FlagConversionOff" in ast.unparse(n)
            for n in ast.walk(tree)
        )
        for name, annotation, has_default in _annotated(tree):
            kind = ast.unparse(annotation).strip("'")
            is_bool = bool(
                re.fullmatch(r"bool|(\w+\.)?Annotated\[bool,(?!.*FlagConversionOff).*", kind)
            )
            literals = {"type": kind, "is_switch": is_bool and has_default and has_switches}
            found.append(Argument(name, (f"--{name}",), "field", literals=literals))
    return found


def _annotated(tree: ast.Module) -> Iterator[tuple[str, ast.expr, bool]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            for line in node.body:
                if isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Name):
                    yield line.target.id, line.annotation, line.value is not None
        elif isinstance(node, ast.FunctionDef):
            given = node.args
            defaults = [
                *[None] * (len(given.args) - len(given.defaults)),
                *given.defaults,
                *given.kw_defaults,
            ]
            for one, default in zip([*given.args, *given.kwonlyargs], defaults, strict=False):
                is_bool = isinstance(default, ast.Constant) and isinstance(default.value, bool)
                yield (
                    one.arg,
                    one.annotation or ast.Name("bool" if is_bool else ""),
                    default is not None,
                )


def has_a_seed(sources: Iterable[str]) -> bool:
    """For a script whose parser is unknown: tell whether it has a setting of that name."""
    for _, tree in trees(sources):
        called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        for node in ast.walk(tree):
            match node:
                case ast.Name(id="seed") | ast.Attribute(attr="seed") if id(node) not in called:
                    return True
                case ast.arg(arg="seed") | ast.Constant(value="seed" | "--seed"):
                    return True
    return False
