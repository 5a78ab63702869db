"""Turns what a trial gives to wandb, MLflow or a SummaryWriter into curves. They go on as they were.

Any Python that a trial starts imports this, so at first it imports next to nothing.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

from ..freezing.restore.patching import after_import

# By the library's module: the function in `tracker_calls` that wraps it.
_WRAPPERS = {
    "wandb": "wrap_wandb",
    "mlflow.tracking.client": "wrap_mlflow",
    "torch.utils.tensorboard.writer": "wrap_summary_writer",
    "tensorboardX.writer": "wrap_summary_writer",
    "hydra": "wrap_hydra",
}


@functools.cache
def watch() -> None:
    """Once for each process. Outside a trial, the wrappers only pass each call on."""
    for module, wrapper in _WRAPPERS.items():
        after_import(module, functools.partial(_wrap, wrapper))


def _wrap(wrapper: str, library: Any) -> None:
    from ..log import logged

    # It may be another version, or a file of the user's with that name.
    with logged(f"read the calls to {library.__name__}", Exception):
        getattr(importlib.import_module(".tracker_calls", __package__), wrapper)(library)
