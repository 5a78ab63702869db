"""Finds, before anything is queued, mistakes that would end a trial in its first second."""

from __future__ import annotations

import builtins
import functools
import inspect
import sys
import types
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ...model.errors import ExpmanError, suggest
from ...model.manifest import FrozenModule
from ...model.signatures import Signature
from . import bytecode
from .modules import is_users

_Kind = inspect.Parameter
_SUGGESTS = {
    f"suggest_{kind}"
    for kind in ("float", "int", "categorical", "uniform", "loguniform", "discrete_uniform")
}


class Calling(NamedTuple):
    """How a function is called. A manifest has the same fields."""

    takes_trial: bool
    takes_seed: bool
    trial_name: str = "trial"
    passed: list[str] | None = None


def names_used(function: Callable[..., Any]) -> set[str]:
    """Return the globals, attributes and modules that the user's code names, from this function on."""
    return {
        name
        for reached in reachable([function], is_thorough=True)
        for part in bytecode.nested(reached.__code__)
        for name in part.co_names
    }


def is_optunas(function: Callable[..., Any]) -> bool:
    """Tell whether it asks its trial for values. One that runs a study of its own does not."""
    named, used = Signature.of(function).named, names_used(function)
    has_trial = "trial" in named or any(p.default is p.empty for p in named.values())
    return has_trial and bool(used & _SUGGESTS) and not used & {"create_study", "load_study"}


def reads_wandb_config(function: Callable[..., Any]) -> bool:
    """Tell whether it is written for `wandb.agent`, which calls it with no arguments."""
    offered = [p.name for p in Signature.of(function).offered]
    return offered in ([], ["config"]) and {"wandb", "init"} <= names_used(function)


def check_call(
    function: Callable[..., Any], name: str, given: Collection[str], suggests: bool = False
) -> Calling:
    """Check that a call with these parameters works."""
    plain = inspect.unwrap(function)
    if inspect.iscoroutinefunction(plain) or inspect.isgeneratorfunction(plain):
        raise ExpmanError(
            f"{name} is a generator or an async function, so calling it would run nothing. "
            "Wrap it in a plain function that runs it to the end, and sweep that function."
        )
    named, takes_any = signature = Signature.of(function)
    offered, trial_name = [p.name for p in signature.offered], "trial"
    if suggests and "trial" not in named:  # Optuna passes it by position, so it can have any name
        trial_name = next(
            (n for n in offered if named[n].default is _Kind.empty and n not in given), "trial"
        )
        offered = [n for n in offered if n != trial_name]
    reads_the_rest = not takes_any and (suggests or reads_wandb_config(function))
    for parameter in given:
        if parameter == "trial":
            raise ExpmanError(
                "A parameter cannot be named 'trial', because the trial itself has that name. Choose another name."
            )
        if parameter not in named and not (takes_any or reads_the_rest) and parameter != "seed":
            hint = suggest(parameter, [n for n in offered if n not in given])
            raise ExpmanError(
                f"{name} has no parameter {parameter!r}.{hint} It takes: {', '.join(offered) or 'none'}."
            )
    for parameter, p in named.items():
        needed = p.default is _Kind.empty
        if p.kind is _Kind.POSITIONAL_ONLY and (needed or parameter in given):
            raise ExpmanError(
                f"{name} takes {parameter!r} by position only, but parameters are passed by name. Remove the / from its signature."
            )
    missing = [n for n in offered if named[n].default is _Kind.empty and n not in given]
    if missing:
        raise ExpmanError(
            f"{name} still needs {', '.join(map(repr, missing))}. "
            f"Give a value, as in {missing[0]}=…, or a default in its definition."
        )
    return Calling(
        trial_name in named,
        "seed" in named or takes_any,
        trial_name,
        offered if reads_the_rest else None,
    )


def check_setup(setup: Callable[..., Any], name: str) -> None:
    try:
        inspect.signature(setup).bind()
    except TypeError:
        raise ExpmanError(
            f"{name} needs arguments, but setup is called with no arguments, once for all trials. "
            "Give the arguments defaults, or bind them with functools.partial."
        ) from None
    except ValueError:  # some built-ins do not say
        pass


def check_names(functions: Iterable[Any], modules: Mapping[str, FrozenModule]) -> None:
    """Check that every global that the user's code reads is defined."""
    reached = reachable(functions)
    assigned: set[str] = set()
    for function in reached:
        assigned |= bytecode.globals_assigned(function.__code__)
    for module in modules.values():
        with suppress(SyntaxError, ValueError):
            assigned |= bytecode.globals_assigned(
                compile(module["source"], "", "exec", dont_inherit=True)
            )
    for function in reached:
        read = bytecode.globals_read(function.__code__)
        if "get_ipython" in read:
            _check_ipython(function, expects_none="NameError" in read or "Exception" in read)
        if {"NameError", "globals", "exec"} & set(read):
            continue  # it expects names to come and go
        for name in read:
            if (
                name not in function.__globals__
                and name not in assigned
                and not hasattr(builtins, name)
            ):
                raise _undefined(function, name)


def _check_ipython(function: types.FunctionType, *, expects_none: bool) -> None:
    names = {name for part in bytecode.nested(function.__code__) for name in part.co_names}
    if names & {"system", "getoutput"}:
        what, remedy = "a !command", "Use subprocess.run([...], check=True)."
    elif names & {"run_line_magic", "run_cell_magic"}:
        what, remedy = "a %magic", "Use plain Python, such as time.perf_counter() for %time."
    elif expects_none or not isinstance(function.__globals__.get("get_ipython"), types.MethodType):
        return
    else:
        what, remedy = "get_ipython()", "Put it in a try, with `except NameError`."
    raise ExpmanError(
        f"{function.__qualname__} uses {what}, but a trial runs without IPython. {remedy}"
    )


def _undefined(function: types.FunctionType, name: str) -> ExpmanError:
    public = [known for known in function.__globals__ if not known.startswith("_")]
    hint = suggest(name, [*public, *function.__code__.co_varnames])
    if "get_ipython" in function.__globals__:
        where, remedy = "this notebook", "Run the cell that defines it"
    else:
        where, remedy = function.__code__.co_filename, "Define or import it"
    return ExpmanError(
        f"{function.__qualname__} uses {name!r}, which is not defined in {where}.{hint} "
        f"{remedy}, or pass it as a parameter."
    )


def reachable(roots: Iterable[Any], *, is_thorough: bool = False) -> list[types.FunctionType]:
    """Return the user's functions among `roots`, and those that they name, and so on."""
    found: dict[int, types.FunctionType] = {}
    seen = set()
    todo = list(roots)[::-1]
    while todo:
        item = todo.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, types.FunctionType):
            if is_users(item.__globals__):
                found[id(item)] = item
                todo += _named_by(item)
        elif isinstance(item, type) and is_users(
            getattr(sys.modules.get(item.__module__), "__dict__", {})
        ):
            todo += vars(item).values()
        if is_thorough:
            todo += _wrapped_by(item)
    return list(found.values())


def _named_by(function: types.FunctionType) -> Iterator[Any]:
    attributes = {name for part in bytecode.nested(function.__code__) for name in part.co_names}
    for name in bytecode.globals_read(function.__code__):
        value = function.__globals__.get(name)
        yield value
        if isinstance(value, types.ModuleType):
            yield from (vars(value).get(attribute) for attribute in sorted(attributes))


def _wrapped_by(item: Any) -> Iterator[Any]:
    if isinstance(item, types.FunctionType):
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # an empty one
                yield cell.cell_contents
    elif isinstance(item, functools.partial):
        yield item.func
    elif isinstance(item, types.MethodType):
        yield from (item.__func__, type(item.__self__))
    elif callable(item):
        yield type(item)
