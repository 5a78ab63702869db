"""What a notebook has set in its process, where no pickle would find it: variables, and libraries' modes."""

from __future__ import annotations

import importlib
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import psutil

from ...log import logged
from ..restore import rebuild
from ..restore.patching import after_import

# These lead a library to a process, a run or a seed of the kernel's. No job may inherit them.
OF_THE_KERNEL = re.compile(
    r"WANDB_(SERVICE|RUN_ID|SWEEP_ID|SWEEP_PARAM_PATH)|MLFLOW_RUN_ID|COMET_EXPERIMENT_KEY"
    r"|(CLEARML|TRAINS)_PROC_MASTER_ID|PYSPARK_GATEWAY_\w+|PL_GLOBAL_SEED"
)
# These belong to a machine, a login or a job; or libraries set them for themselves when imported.
_OF_THE_MOMENT = re.compile(
    r"(JUPYTER|JPY_|EXPMAN_|SLURM|SBATCH_|SRUN_|PBS_|XDG_|SSH_|PYTEST_|PYDEVD_|KMP_|QT_|LC_|_).*"
    r"|MPLBACKEND|TERM|COLUMNS|LINES|(GIT_)?PAGER|(FORCE_|CLI)COLOR(_FORCE)?|HOME|TMPDIR|(OLD)?PWD"
    r"|\w+_VISIBLE_DEVICES|CUDA_MODULE_LOADING|TORCHINDUCTOR_CACHE_DIR|TRITON_CACHE_DIR|TF2_BEHAVIOR"
    r"|ZE_AFFINITY_MASK|GPU_DEVICE_ORDINAL|SLINGSHOT_\w+"
    r"|TPU_ML_PLATFORM\w*|ENABLE_RUNTIME_UPTIME_TELEMETRY|DASK_CONFIG"
    r"|DISPLAY|XAUTHORITY|DBUS_\w+|KRB5CCNAME|HOSTNAME|USER|LOGNAME"
)
_SEARCH_PATH = re.compile(
    r"(LD_LIBRARY_|PYTHON)?PATH"
)  # a job inherits it, and a prologue changes it


def is_of_the_moment(name: str) -> bool:
    return bool(OF_THE_KERNEL.fullmatch(name) or _OF_THE_MOMENT.fullmatch(name))


class _Mode(NamedTuple):
    read: Callable[[Any], Any]
    write: Callable[[Any, Any], object]
    default: Any


def _cudnn(name: str, default: bool) -> _Mode:
    return _Mode(
        lambda torch: getattr(torch.backends.cudnn, name),
        lambda torch, value: setattr(torch.backends.cudnn, name, value),
        default,
    )


# By library and name. Those are stored, and so are part of the format.
_MODES = {
    "torch:dtype": _Mode(
        lambda torch: str(torch.get_default_dtype()).removeprefix("torch."),
        lambda torch, name: torch.set_default_dtype(getattr(torch, name)),
        "float32",
    ),
    "torch:device": _Mode(
        lambda torch: torch.get_default_device().type,
        lambda torch, kind: torch.set_default_device(kind),
        "cpu",
    ),
    "torch:matmul": _Mode(
        lambda torch: torch.get_float32_matmul_precision(),
        lambda torch, value: torch.set_float32_matmul_precision(value),
        "highest",
    ),
    "torch:deterministic": _Mode(
        lambda torch: [
            torch.are_deterministic_algorithms_enabled(),
            torch.is_deterministic_algorithms_warn_only_enabled(),
        ],
        lambda torch, value: torch.use_deterministic_algorithms(value[0], warn_only=value[1]),
        [False, False],
    ),
    "torch:grad": _Mode(
        lambda torch: torch.is_grad_enabled(), lambda torch, on: torch.set_grad_enabled(on), True
    ),
    "torch:anomaly": _Mode(
        lambda torch: torch.is_anomaly_enabled(),
        lambda torch, on: torch.set_anomaly_enabled(on),
        False,
    ),
    "torch:cudnn.benchmark": _cudnn("benchmark", False),
    "torch:cudnn.deterministic": _cudnn("deterministic", False),
    "torch:cudnn.enabled": _cudnn("enabled", True),
    "torch:cudnn.allow_tf32": _cudnn("allow_tf32", True),
    "numpy:errors": _Mode(
        lambda numpy: numpy.geterr(),
        lambda numpy, value: numpy.seterr(**value),
        {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"},
    ),
    "sklearn:transform_output": _Mode(
        lambda sklearn: sklearn.get_config()["transform_output"],
        lambda sklearn, value: sklearn.set_config(transform_output=value),
        "default",
    ),
    "pandas:tqdm": _Mode(
        lambda pandas: hasattr(pandas.DataFrame, "progress_apply"),
        lambda *_: importlib.import_module("tqdm").tqdm.pandas(),
        False,
    ),
    "logging:root": _Mode(
        lambda _: logger_state(logging.root),
        lambda _, state: rebuild.logger("", *state),
        [logging.WARNING, None, True],
    ),
}


def logger_state(logger: logging.Logger) -> list[Any]:
    """Return its level, the format in which it prints or writes to a file, and whether it propagates."""
    plain = (h for h in logger.handlers if type(h).__module__.partition(".")[0] == "logging")
    formats = (
        getattr(h.formatter, "_fmt", "%(message)s")
        for h in plain
        if isinstance(h, logging.StreamHandler)
    )
    return [logger.level, next(formats, None), logger.propagate]


def modes() -> dict[str, Any]:
    found = {}
    for key, mode in _MODES.items():
        # A library that is not imported, or is of another version, has no such mode.
        with suppress(KeyError, AttributeError), logged(f"read the setting {key}", RuntimeError):
            if (value := mode.read(sys.modules[key.partition(":")[0]])) != mode.default:
                found[key] = value
    return found


def put_back(saved: dict[str, Any]) -> None:
    for key, value in saved.items():
        after_import(key.partition(":")[0], partial(_write, _MODES[key], value))


def _write(mode: _Mode, value: Any, library: Any) -> None:
    mode.write(library, value)


def variables(warn: Callable[[str], None]) -> dict[str, str]:
    """Return the environment variables that were set since this process began."""
    try:
        at_first = psutil.Process().environ()
    except psutil.Error as error:
        warn(
            "Environment variables that were set in this process may not reach the trials. "
            f"The process's original environment could not be read ({error}). "
            "Set the variables inside the function."
        )
        return {}
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if at_first.get(name) != value
        and not (is_of_the_moment(name) or _SEARCH_PATH.fullmatch(name))
    }
