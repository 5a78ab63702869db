"""Describes the Python names and the commands of whichever version is imported.

It needs the runs of `make_ended_runs.py`. As a program it prints the description, with the options
and the profile keys, which the tests try out instead of describing them.
"""

import importlib
import inspect
import json
import re
from pathlib import Path

import jupyter_expman as expman
from jupyter_expman.commands.main import expman as click_group  # no public name gives the flags
from jupyter_expman.model import errors

ADAPTERS = ("lightning", "transformers")


def _signature(function):
    """Return it as Python text, with no annotations."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))


def _members(label, instance, names=None):
    found = {}
    for name in sorted(name for name in names or dir(instance) if not name.startswith("_")):
        member = inspect.getattr_static(instance, name)
        if inspect.isfunction(member):
            found[f"{label}.{name}"] = _signature(getattr(instance, name))
        else:
            can_set = isinstance(member, property) and member.fset
            found[f"{label}.{name}"] = "attribute, assignable" if can_set else "attribute"
    return found


def python():
    """Return each name's signature, or its kind. Users call only the constructors given here."""
    found = {}
    for name in expman.__all__:
        is_called = not inspect.isclass(value := getattr(expman, name)) or name == "Training"
        found[name] = _signature(value) if is_called else "class"
    run = expman.get("train")
    instances = {
        "Run": run,
        "TrialResult": run.best,
        "Attempt": run.best.attempts[0],
        "Comparison": expman.compare(run),
        "Trial": expman.current_trial(),
    }
    for label, instance in instances.items():
        found |= _members(label, instance)
    for adapter in ADAPTERS:
        module = importlib.import_module(f"jupyter_expman.{adapter}")
        for name in module.__all__:
            kind = getattr(module, name)
            found[f"{adapter}.{name}"] = _signature(kind)
            found |= _members(f"{adapter}.{name}", kind(), vars(kind))
    return found


def error_classes():
    """Return the names of each one's bases."""
    return {
        name: [base.__name__ for base in kind.__mro__[1:-2]]
        for name, kind in vars(errors).items()
        if inspect.isclass(kind) and issubclass(kind, Exception)
    }


def _argument(parameter):
    name = f"{parameter['name']}..." if parameter["nargs"] == -1 else parameter["name"]
    return name if parameter["required"] else f"[{name}]"


def _flag(parameter):
    default = parameter["default"]
    return {
        "takes": "nothing" if parameter["is_flag"] else parameter["type"]["param_type"].lower(),
        **({"choices": list(c)} if (c := parameter["type"].get("choices")) else {}),
        **({"default": default} if default and isinstance(default, str | int) else {}),
        **({"repeatable": True} if parameter["multiple"] else {}),
        **({"required": True} if parameter["required"] else {}),
    }


def commands():
    context = click_group.make_context("expman", ["list"])
    whole = click_group.to_info_dict(context)
    found = {}
    for name, command in {"": whole, **whole["commands"]}.items():
        parameters = command["params"]
        found[f"expman {name}".strip()] = {
            "arguments": [_argument(p) for p in parameters if p["param_type_name"] == "argument"],
            "flags": {
                spelling: _flag(p)
                for p in parameters
                if p["param_type_name"] == "option"
                for spelling in sorted(p["opts"] + p["secondary_opts"])
            },
        }
    return found


def _options():
    """Return the defaults of the keywords of `run` and `resume`."""
    found = {}
    for name, function in {"run": expman.run, "resume": expman.Run.resume}.items():
        parameters = inspect.signature(function).parameters.values()
        found[name] = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    if not found["run"]:  # a release whose signatures say only **options
        from jupyter_expman.options.declarations import LaunchOptions, RunOptions

        found = {"run": RunOptions().model_dump(), "resume": LaunchOptions().model_dump()}
    return found


def _profile_keys():
    """The refusal of an unknown key lists the known ones."""
    found, file = [], Path("expman.toml")
    for prefix in ("", "driver."):
        file.write_text(f"[clusters.local]\n{prefix}zzzz = 1\n")
        try:
            expman.run(lambda: None, cluster="local", dry_run=True)
        except expman.ExpmanError as error:
            keys = re.search(r"The keys are: (.*)\.", str(error))[1].split(", ")
            found += [prefix + key for key in keys if key != "driver"]
        file.unlink()
    return sorted(found)


if __name__ == "__main__":
    surface = {
        "python": python(),
        "options": _options(),
        "errors": error_classes(),
        "commands": commands(),
        "profile keys": _profile_keys(),
    }
    print(json.dumps(surface))
