"""Writes an object in the form that its file's name suggests."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .. import files
from ..freezing.capture import pickling
from . import figures

# torch.load's default, `weights_only`, reads only the protocol that torch.save uses.
_TORCH_PROTOCOL = 2
_RASTERS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg"}


class _Theirs(pickling.Pickler):
    is_ours = False
    handles_tensors = True  # they pickle themselves, so that plain pickle.load reads the file


def save(path: Path, obj: Any) -> None:
    suffix = path.suffix.lower()
    with files.replacing(path) as file:
        if isinstance(obj, bytes | bytearray):
            file.write(obj)
        elif suffix in (".pt", ".pth"):
            pickling.dump_with_torch(obj, file, _Theirs, _TORCH_PROTOCOL)
        elif suffix in (".pkl", ".pickle"):
            _Theirs(file).dump(obj)
        elif isinstance(obj, str):
            file.write(obj.encode())
        elif suffix == ".json":
            file.write(json.dumps(obj, indent=2, default=_plain).encode())
        elif suffix == ".npy":
            import numpy as np

            np.save(file, obj.detach().cpu().numpy() if hasattr(obj, "detach") else obj)
        elif suffix == ".csv" and hasattr(obj, "to_csv"):
            obj.to_csv(file)
        elif suffix in (*_RASTERS, ".svg", ".pdf") and (figure := figures.matplotlib_figure(obj)):
            figure.savefig(file, format=suffix[1:])
        elif suffix in _RASTERS and figures.is_image(obj):
            figures.write_image(obj, file, _RASTERS[suffix])
        else:
            pickling.dump(obj, file)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
