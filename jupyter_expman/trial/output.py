"""Keeps what a function returned: scalars as columns, and the whole as the trial's output."""

from __future__ import annotations

import math
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import files
from ..freezing.capture import plumbing
from ..freezing.capture.pickling import Pickler
from ..freezing.restore import result_pickles
from ..link.messages import Start
from ..model.errors import ExpmanError, is_disk_full
from ..model.events import AttemptEnded
from ..model.spec import Scalar
from ..store.layout import Layout
from . import scalars

_MAX_COLUMNS = 1000
_MAX_FOLDS = 50
_MAX_NESTED = 200  # items in one dict
_MAX_DEPTH = 4
_PLAIN = (float, int, type(None))


def columns(value: Any, is_optunas: bool = False) -> dict[str, Scalar]:
    if is_optunas and isinstance(value, tuple | list):  # one value for each objective
        value = {f"result_{number}": item for number, item in enumerate(value)}
    found: dict[str, Scalar] = {}
    parts = named_parts(value)
    for name, item in ({"result": value} if parts is None else parts).items():
        if isinstance(name, str) and len(found) < _MAX_COLUMNS and value is not None:
            try:
                found[name] = scalars.scalar(item)
            except scalars.NotScalarError:
                if named_parts(item) is None and (scores := _short_array(item)):
                    found[name] = mean = sum(scores) / len(scores)
                    spread = math.sqrt(sum((x - mean) * (x - mean) for x in scores) / len(scores))
                    found.setdefault(f"{name}_std", spread)
    for name, item in (parts or {}).items():
        for inner, number in _nested(name, item, _MAX_DEPTH) if type(item) not in _PLAIN else ():
            if len(found) < _MAX_COLUMNS:
                found.setdefault(inner, number)
    return found


def named_parts(value: Any) -> Mapping[Any, Any] | None:
    """Return a dict, or the items of a short pandas Series whose labels are names."""
    # The plain cases first, as a fork's first check against an abstract class is slow.
    if type(value) is dict or (type(value) not in _PLAIN and isinstance(value, Mapping)):
        return value
    if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Series):
        if len(value) <= _MAX_NESTED and all(isinstance(label, str) for label in value.index):
            return dict(value.items())
    return None


def averaged(value: Any, returned: Mapping[str, Scalar]) -> list[str]:
    """Return the columns that were worked out from arrays. They give way to logged values."""
    given = named_parts(value) or {"result": value}
    arrays = [
        n for n in returned if type(given.get(n)) not in _PLAIN and _short_array(given[n])[1:]
    ]
    return [*arrays, *(f"{name}_std" for name in arrays if f"{name}_std" not in given)]


def _nested(name: Any, value: Any, depth: int) -> Iterator[tuple[str, Scalar]]:
    """Yield the scalars in a dict of results. A vocabulary or a model's weights are none."""
    if not (depth and isinstance(name, str) and (parts := named_parts(value))):
        return
    for key, item in parts.items() if len(parts) <= _MAX_NESTED else ():
        if isinstance(key, str) and not key.endswith("num_batches_tracked"):
            yield from _nested(f"{name}/{key}", item, depth - 1)
            with suppress(scalars.NotScalarError):
                if item is not None and not getattr(item, "shape", ()):
                    yield f"{name}/{key}", scalars.scalar(item)


def _short_array(value: Any) -> list[float]:
    """Return the scores in an array such as a cross-validation gives, one for each fold."""
    shape = getattr(value, "shape", None)
    if (
        isinstance(shape, tuple)
        and len(shape) == 1
        and shape[0] <= _MAX_FOLDS
        and hasattr(value, "tolist")
    ):
        if all(type(score) is float for score in value.tolist()):
            return list(value.tolist())
    return []


def keep(
    value: Any, returned: dict[str, Scalar], folder: Layout, order: Start, warnings: list[str]
) -> dict[str, Any]:
    """Store an output, and return the fields of the exit record that describe it."""
    if value is None:
        return {"output": "none"}
    # An output that the columns hold whole needs no file, and so no download.
    whole = value if type(value) is dict else {"result": value}
    if whole.keys() == returned.keys() and all(
        type(whole[name]) is type(returned[name]) for name in returned
    ):
        return {"output": "dict" if whole is value else "number"}
    path = folder.attempt_file(order.trial, order.attempt, "output")
    try:
        return _write(value, path)
    except Exception as error:
        if is_disk_full(error):
            raise
        problem = f"cannot be pickled ({type(error).__name__}: {error})"
    advice = "Return plain data in its place, such as a state_dict()."
    if plumbing.is_plumbing(value):
        warnings.append(
            f"The returned {type(value).__name__} was dropped, as it {problem}. {advice}"
        )
        return {"output": "dropped"}
    left_out: set[str] = set()
    pickler = plumbing.leaving_it_out(left_out)
    parts = dict(value) if isinstance(value, Mapping) else {"model": value}
    lost = [name for name, item in parts.items() if not _can_pickle(item, path, pickler)]
    # Anything that is lost may be the model, unless it does not look like one and another does.
    models = [name for name, item in parts.items() if _may_be_model(name, item)]
    if lost and (not models or {*lost} & {*models}):
        raise ExpmanError(
            f"The trial's output {problem}, so its model would be lost. Its scores and files are kept. {advice}"
        )
    if dropped := [name for name in parts if name in lost or plumbing.is_plumbing(parts[name])]:
        warnings.append(
            f"The output lacks {', '.join(map(repr, dropped))}, which {problem}. {advice}"
        )
        value = {name: item for name, item in parts.items() if name not in dropped}
    left_out.clear()
    fields = _write(value, path, pickler)
    if left_out:
        warnings.append(
            f"The output has None in place of each {' and '.join(sorted(left_out))} in it, which cannot be pickled."
        )
    return fields


def _may_be_model(name: Any, item: Any) -> bool:
    is_named = any(word in str(name).lower() for word in ("model", "weights"))
    return is_named or any(hasattr(item, method) for method in ("forward", "predict", "state_dict"))


def _write(value: Any, path: Path, pickler: type[Pickler] = Pickler) -> dict[str, Any]:
    with files.replacing(path) as file:
        has_code = result_pickles.dump_output(value, file, pickler)
        checksum = files.sha256_of(file)
    made_by = platform.python_version() if has_code else ""
    return {
        "output": "file",
        "output_sha256": checksum,
        "output_has_code": has_code,
        "python_version": made_by,
    }


def _can_pickle(value: Any, path: Path, pickler: type[Pickler]) -> bool:
    try:
        _write(value, path, pickler)
    except Exception as error:
        if is_disk_full(error):
            raise
        return False
    return True


def from_columns(end: AttemptEnded, id: str) -> Any:
    """Return an output that has no file."""
    if end.output == "dropped":
        raise ExpmanError(f"{id} has no output. {' '.join(end.warnings)}")
    own = {name: value for name, value in end.returned.items() if name not in end.stated}
    return {"dict": own, "number": own.get("result")}.get(end.output)


def model_in(output: Any, id: str) -> Any:
    parts = (
        output.values()
        if isinstance(output, Mapping)
        else output
        if isinstance(output, tuple | list)
        else [output]
    )
    if isinstance(output, Mapping) and "model" in output:
        return output["model"]
    models = [part for part in parts if hasattr(part, "forward") or hasattr(part, "predict")]
    if len(models) != 1:
        raise ExpmanError(
            f"The output of {id} holds {len(models) or 'no'} models. Take what you need "
            "from output(), or return {'model': model}."
        )
    return models[0]


def _handed_file(folder: Layout, order: Start) -> Path:
    """The worker removes a file with such a name when the attempt has ended."""
    return folder.trial_dir(order.trial) / f"{files.TEMPORARY_PREFIX}result-{order.attempt}"


def hand_up(value: Any, folder: Layout, order: Start) -> None:
    """In a command's process, which may be another Python: pass the scalars of a result to the trial."""
    found = columns(value)
    is_number = list(found) == ["result"] and not isinstance(value, Mapping)
    files.write_json(
        _handed_file(folder, order), {"result": found["result"] if is_number else found}
    )


def handed_up(folder: Layout, order: Start) -> Any:
    return (files.read_json(_handed_file(folder, order)) or {}).get("result")
