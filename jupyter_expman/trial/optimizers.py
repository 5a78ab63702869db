"""A continued trial's optimizer. Loading the parent's state also brings back the parent's learning rate."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..freezing.restore.patching import after_import

Groups = list[dict[str, Any]]


class _Load(NamedTuple):
    before: Groups
    loaded: Groups


_loads: WeakKeyDictionary[Any, _Load] = WeakKeyDictionary()  # until the optimizer's next step
_changed: dict[str, Any] = {}


def watch(changed: Mapping[str, Any], tell: Callable[[str], None]) -> None:
    """`tell` of a step that is taken with the parent's value of one of the `changed` parameters."""
    _changed.update({n: v for n, v in changed.items() if type(v) in (int, float, tuple)})

    def check(optimizer: Any, *_: Any) -> None:
        if (load := _loads.pop(optimizer, None)) and (text := _undone(optimizer, load)):
            tell(text)

    def patch(torch: Any) -> None:
        @functools.wraps(real := torch.optim.Optimizer.load_state_dict)
        def load_state_dict(optimizer: Any, *args: Any, **kwargs: Any) -> None:
            before = _groups(optimizer)
            real(optimizer, *args, **kwargs)
            _loads[optimizer] = _Load(before, _groups(optimizer))
            optimizer.register_step_pre_hook(check)

        torch.optim.Optimizer.load_state_dict = load_state_dict

    after_import("torch", patch)


def _groups(optimizer: Any) -> Groups:
    plain = (bool, int, float, tuple)
    return [{k: v for k, v in g.items() if type(v) in plain} for g in optimizer.param_groups]


def _as_given(group: Mapping[str, Any], key: str) -> Any:
    """A schedule moves the rate away from the one that the optimizer was given."""
    return group.get(f"initial_{key}", group.get(key))


def _undone(optimizer: Any, load: _Load) -> str:
    for before, loaded, now in zip(load.before, load.loaded, _groups(optimizer), strict=False):
        for key in before.keys() & loaded.keys() - {"initial_lr"}:
            own, theirs = _as_given(before, key), _as_given(loaded, key)
            name = next((name for name, value in _changed.items() if value == own), None)
            if name and type(own) is not bool and own != theirs and now.get(key) == loaded[key]:
                return (
                    f"It was given {name}={own!r}, but loading the optimizer's state set {key} back to the parent's {theirs!r}. "
                    f"Set {key} in the optimizer's param_groups again after loading. Then resume the run with that code."
                )
    return ""


def keep_own_settings(
    optimizer: Any, schedules: Sequence[tuple[Any, dict[str, Any] | None]]
) -> None:
    """Once a parent's state is loaded: go on with this trial's settings, and as far into its own schedules.

    Each schedule comes with its state as it was made, if that is known. In any other attempt, nothing is done.
    """
    optimizer = getattr(optimizer, "optimizer", optimizer)  # as Accelerate wraps it
    if not (load := _loads.pop(optimizer, None)):
        return
    import torch

    # A rate that has fallen at a plateau cannot be worked out again.
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau
    can_replay = all(
        hasattr(one, "last_epoch") and not isinstance(one, plateau) for one, _ in schedules
    )
    for group, before in zip(optimizer.param_groups, load.before, strict=True):
        has_new_rate = can_replay or _as_given(before, "lr") in _changed.values()
        group.update({k: v for k, v in before.items() if has_new_rate or not k.endswith("lr")})
    steps = {one: one.last_epoch for one, _ in schedules if can_replay}
    for schedule, as_made in schedules if can_replay else ():
        rates = [_as_given(group, "lr") for group in load.before]
        schedule.load_state_dict(
            as_made or schedule.state_dict() | {"last_epoch": 0, "base_lrs": rates}
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the optimizer has not stepped
        for step in range(max(steps.values(), default=0)):
            for schedule in (one for one, count in steps.items() if step < count):
                schedule.step()
