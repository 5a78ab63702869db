"""`help()` says what each public name does, and describes each of its arguments."""

import importlib
import inspect
import re

import pytest

import jupyter_expman as expman
from jupyter_expman.api.comparison import Comparison

ADAPTERS = ("lightning", "transformers")

# The package makes these, so their constructors are not public.
HANDED_OUT = (expman.Run, expman.TrialResult, expman.Trial, Comparison, expman.ExpmanError)


def members(kind):
    """Yield the public methods and properties, except those inherited from another library."""
    for base in kind.__mro__:
        if base.__module__.startswith("jupyter_expman."):
            for name, member in vars(base).items():
                if not name.startswith("_") and hasattr(member, "__get__"):
                    yield f"{kind.__name__}.{name}", member


def arguments(public):
    if public in HANDED_OUT or not callable(public):
        return set()
    parameters = inspect.signature(public).parameters.values()
    # `**unknown: NoReturn` only catches misspelled keywords.
    return {p.name for p in parameters if p.annotation != "NoReturn"} - {"self"}


def described(public):
    text = inspect.cleandoc(public.__doc__ or "")
    sections = re.findall(r"^(?:Args|Options):\n((?: .*\n?)+)", text, re.MULTILINE)
    entries = re.findall(r"^ {4}(\w[\w, ]*): \S", "\n".join(sections), re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize(
    "module_name", ["jupyter_expman", *(f"jupyter_expman.{a}" for a in ADAPTERS)]
)
def test_every_public_name_and_argument_is_described(module_name):
    module = importlib.import_module(module_name)
    found = {name: getattr(module, name) for name in module.__all__}
    if module is expman:
        found["Comparison"] = Comparison
    for kind in list(filter(inspect.isclass, found.values())):
        found.update(members(kind))

    assert [name for name, public in found.items() if not public.__doc__] == []
    differences = {name: arguments(public) ^ described(public) for name, public in found.items()}
    assert {name: names for name, names in differences.items() if names} == {}
