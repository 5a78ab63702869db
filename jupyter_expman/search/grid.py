"""Stored pickles name this module. The code is in `parameters.grid`."""

from ..parameters.grid import Fixed, fixed

__all__ = ["Fixed", "fixed"]
