"""Checks the arguments of a `Training`. Each function returns one in the form that the loop uses."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import torch
from torch.optim import lr_scheduler

from ..model.errors import suggest

Metric = Callable[[Any, Any], Any]

_BUILT_IN = {"loss": "min", "accuracy": "max"}


class Monitor(NamedTuple):
    """The metric by which one epoch is better than another."""

    name: str
    mode: str  # "min" or "max"

    def is_better(self, value: float, than: float) -> bool:
        return value < than if self.mode == "min" else value > than


def wrong(name: str, given: Any, wanted: str) -> TypeError:
    if isinstance(given, type):
        shown = f"the class {given.__name__}"
    elif given is None or isinstance(given, str | numbers.Number | torch.dtype):
        shown = repr(given)
    else:
        shown = f"a {type(given).__name__}"
    return TypeError(f"Training's {name} is {shown}. It must be {wanted}.")


def count(name: str, given: Any) -> int:
    is_whole = isinstance(given, numbers.Real) and float(given).is_integer()
    if isinstance(given, bool) or not is_whole or given < 1:
        raise wrong(name, given, "a whole number, 1 or more")
    return int(given)


def model(given: Any) -> Any:
    if not isinstance(given, torch.nn.Module):
        example = given.__name__ if isinstance(given, type) else "Net"
        raise wrong("model", given, f"an instance of torch.nn.Module, such as {example}()")
    if isinstance(given, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        raise wrong("model", given, "the plain model: Training splits batches over a pool itself")
    if not any(parameter.requires_grad for parameter in given.parameters()):
        raise ValueError(
            f"Training's model, a {type(given).__name__}, has no parameters to train. "
            "Unfreeze some parameters. If its layers are in a plain list, put them in an nn.ModuleList."
        )
    return given


def loss(given: Any) -> Any:
    if isinstance(given, type):
        raise wrong("loss", given, f"an instance: loss={given.__name__}()")
    if given is not None and not callable(given):
        raise wrong("loss", given, "a function of predictions and targets, such as nn.MSELoss()")
    if getattr(given, "reduction", None) == "none":
        raise ValueError("Training's loss has reduction='none'. Use 'mean' or 'sum'.")
    return given


def optimizer(given: Any, model: Any) -> Any:
    made = torch.optim.Adam if given is None else given
    if not hasattr(made, "param_groups") and callable(made):
        made = _make("optimizer", made, model.parameters(), "the model's parameters")
    if not hasattr(made, "param_groups"):
        wanted = "an optimizer, such as torch.optim.Adam(model.parameters(), lr), or a function that makes one"
        raise wrong("optimizer", made, wanted)
    own = {id(parameter) for parameter in model.parameters()}
    if not any(id(p) in own for group in made.param_groups for p in group["params"]):
        raise ValueError(
            "Training's optimizer holds none of the model's parameters, so the model would not "
            "change. Make it from this model's parameters()."
        )
    return made


def schedule(given: Any, optimizer: Any) -> Any:
    if given is None:
        return None
    if callable(given) and (isinstance(given, type) or not hasattr(given, "step")):
        given = _make("schedule", given, optimizer, "the optimizer")
    if not hasattr(given, "step") or not hasattr(given, "optimizer"):
        wanted = (
            "a scheduler, or a function that makes one: lambda optimizer: StepLR(optimizer, 10)"
        )
        raise wrong("schedule", given, wanted)
    if given.optimizer is not optimizer:
        raise ValueError(
            "Training's schedule belongs to another optimizer. Pass that one as optimizer=, or "
            "let Training make the schedule: schedule=lambda optimizer: StepLR(optimizer, 10)."
        )
    return given


def _make(name: str, factory: Any, argument: Any, what: str) -> Any:
    try:
        return factory(argument)
    except TypeError as error:
        raise TypeError(
            f"Training's {name} could not be made from {what} alone ({error}). Pass an instance, "
            "or a function of that one argument."
        ) from error


def is_plateau(schedule: Any) -> bool:
    return isinstance(schedule, lr_scheduler.ReduceLROnPlateau)


def schedule_every(given: Any, schedule: Any) -> str:
    if given is None:
        cycles = isinstance(schedule, lr_scheduler.OneCycleLR | lr_scheduler.CyclicLR)
        return "step" if cycles else "epoch"
    if given not in ("epoch", "step"):
        raise wrong("schedule_every", given, "'epoch' or 'step'")
    if schedule is None:
        raise ValueError(
            "Training has a schedule_every, but no schedule. Add a schedule, or remove schedule_every."
        )
    if given == "step" and is_plateau(schedule):
        raise wrong("schedule_every", given, "'epoch' for ReduceLROnPlateau")
    return str(given)


def metrics(given: Any, *, has_val: bool) -> dict[str, Metric]:
    if isinstance(given, list | tuple):
        named = [(getattr(metric, "__name__", type(metric).__name__), metric) for metric in given]
    elif given is None or isinstance(given, Mapping):
        named = list((given or {}).items())
    else:
        raise wrong("metrics", given, "a dict or a list of functions, such as {'f1': f1}")
    found: dict[str, Metric] = {}
    for name, metric in named:
        if isinstance(metric, type) or not callable(metric):
            wanted = "a function of predictions and targets; accuracy is logged by itself"
            raise wrong(f"metric {metric if isinstance(metric, str) else name!r}", metric, wanted)
        if not isinstance(name, str) or name in ("", "<lambda>", "partial", "loss", *found):
            raise ValueError(
                f"Training's metrics cannot have one named {name!r}. Give each a name of its own, "
                "as in metrics={'f1': f1}."
            )
        found[name] = metric
    if found and not has_val:
        raise ValueError("Training's metrics are measured on val, but val is not given. Add val=.")
    return found


def monitor(
    given: Any, metrics: Collection[str], schedule: Any, patience: int | None, *, has_val: bool
) -> Monitor:
    modes = {f"train_{name}": mode for name, mode in _BUILT_IN.items()}
    if has_val:
        modes |= {f"val_{name}": _BUILT_IN.get(name, "") for name in (*_BUILT_IN, *metrics)}
    if given is None:
        given = "val_loss" if has_val else "train_loss"
    elif not isinstance(given, str):
        raise wrong("monitor", given, "a metric's name, such as 'val_accuracy'")
    elif patience is None and not is_plateau(schedule):
        raise ValueError(
            "Training's monitor is used only with patience or ReduceLROnPlateau. Add one of them, or remove monitor."
        )
    name, _, mode = given.rpartition(":") if given.endswith((":min", ":max")) else (given, "", "")
    if name not in modes:
        raise ValueError(
            f"Training's monitor is {name!r}, which it does not log.{suggest(name, modes)} "
            f"Choose from: {', '.join(modes)}."
        )
    if not (mode := mode or modes[name]):
        raise ValueError(
            f"Training's monitor needs to know which way is better: '{name}:max' or '{name}:min'."
        )
    if is_plateau(schedule) and schedule.mode != mode:
        raise ValueError(
            f"Training's schedule has mode={schedule.mode!r}, but it monitors {name}, which needs mode={mode!r}. "
            "Change the mode, or name another metric with monitor=."
        )
    return Monitor(name, mode)


def mixed_precision(given: Any, optimizer: Any) -> Any:
    if not isinstance(given, bool) and given not in (torch.bfloat16, torch.float16):
        raise wrong("mixed_precision", given, "True, False, torch.bfloat16 or torch.float16")
    if given and isinstance(optimizer, torch.optim.LBFGS):
        raise ValueError("Training's mixed_precision does not work with LBFGS. Drop one of them.")
    return given


def max_grad_norm(given: Any) -> float | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, numbers.Real) or not float(given) > 0:
        raise wrong("max_grad_norm", given, "a number above 0, or None")
    return float(given)
