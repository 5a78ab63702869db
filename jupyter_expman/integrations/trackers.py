"""Keeps what a trial gives to wandb, MLflow, a SummaryWriter or the screen. They go on as they were.

Any Python that a trial starts imports this, so at first it imports next to nothing.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

from ..freezing.restore.patching import after_import

# By the library's module: the function of this package that wraps it.
_WRAPPERS = {
    "wandb": "tracker_calls.wrap_wandb",
    "mlflow.tracking.client": "tracker_calls.wrap_mlflow",
    "torch.utils.tensorboard.writer": "tracker_summaries.wrap",
    "tensorboardX.writer": "tracker_summaries.wrap",
    "hydra": "tracker_calls.wrap_hydra",
    "matplotlib.pyplot": "screens.wrap_pyplot",
    "plotly.basedatatypes": "screens.wrap_plotly",
    "IPython.core.formatters": "screens.wrap_ipython",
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
        module, function = wrapper.split(".")
        getattr(importlib.import_module(f".{module}", __package__), function)(library)
