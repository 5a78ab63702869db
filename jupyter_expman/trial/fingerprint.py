"""Tells whether two ranks have the same state, without writing it."""

from __future__ import annotations

import hashlib
import pickle
import sys
from typing import Any

from .. import files
from ..freezing.capture import pickling
from . import seat


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.write = self.hash.update


class _Hasher(pickling.Pickler):
    """Equal tensors count as equal when each is on its own rank's GPU."""

    handles_tensors = True

    def reducer_override(self, obj: Any) -> Any:
        torch = sys.modules.get("torch")
        if not torch or type(obj) not in (torch.Tensor, torch.nn.Parameter):
            return super().reducer_override(obj)
        if obj.layout != torch.strided or obj.is_quantized or obj.is_meta or obj.is_nested:
            return str, (files.random_name(),)
        plain = obj.detach().cpu().resolve_conj().resolve_neg()
        raw = plain.clone(memory_format=torch.contiguous_format).as_strided([obj.numel()], [1])
        contents = hashlib.sha256(raw.view(torch.uint8).numpy()).digest()
        where = obj.device.type, (obj.device.index or 0) - seat.local_rank() * obj.is_cuda
        kind = type(obj).__name__, str(obj.dtype), tuple(obj.shape), obj.requires_grad
        return tuple, ((contents, where, kind, vars(obj)),)


def of(state: Any) -> str:
    """Equal states may get different ones, which only costs space. Different states never get the same."""
    digest = _Digest()
    _Hasher(digest, protocol=pickle.HIGHEST_PROTOCOL).dump(state)
    return digest.hash.hexdigest()[:32]
