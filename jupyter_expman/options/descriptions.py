"""The options as the commands, the signatures and the docstrings show them."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

from .declarations import LaunchOptions
from .option import option_of
from .resources import Resources

Function = TypeVar("Function", bound=Callable[..., Any])


class Declared(NamedTuple):
    """An option, as the commands and the signatures show it."""

    name: str
    kind: Any  # the class of its checked value, such as int, list or Callable
    accepts: Any
    default: Any
    help: str
    metavar: str | None
    choices: tuple[str, ...]


def declared(model: type[LaunchOptions]) -> list[Declared]:
    """Return a model's options: where and how to run, then the resources, then the rest."""
    found = []
    for name, field in model.model_fields.items():
        option, plain = option_of(model, name), _plain_type(field.annotation)
        listed = f"One of {', '.join(option.choices)}. " if option.choices else ""
        found.append(
            Declared(
                name,
                kind=get_origin(plain) or plain,
                accepts=(option.accepts or plain) | None,
                default=field.default,
                help=listed + option.help,
                metavar=option.metavar,
                choices=option.choices,
            )
        )
    return sorted(
        found,
        key=lambda o: (o.name not in LaunchOptions.model_fields, o.name in Resources.model_fields),
    )


def _plain_type(annotation: Any) -> Any:
    """Strip `| None` and the checks."""
    if get_origin(annotation) in (Union, UnionType) and type(None) in get_args(annotation):
        (annotation,) = set(get_args(annotation)) - {type(None)}
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def documented(model: type[LaunchOptions]) -> Callable[[Function], Function]:
    """List a model's options in a function's signature and docstring, for `help()` and IPython."""

    def document(function: Function) -> Function:
        options, signature = declared(model), inspect.signature(function)
        leading = [p for p in signature.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
        keywords = [
            inspect.Parameter(
                o.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=o.accepts
            )
            for o in options
        ]
        function.__signature__ = signature.replace(parameters=leading + keywords)  # type: ignore[attr-defined]
        lines = (
            textwrap.fill(
                f"{o.name}: {o.help}",
                96,
                initial_indent=" " * 4,
                subsequent_indent=" " * 8,
                break_on_hyphens=False,
            )
            for o in options
        )
        function.__doc__ = "\n".join(
            [inspect.cleandoc(function.__doc__ or ""), "", "Options:", *lines]
        )
        return function

    return document
