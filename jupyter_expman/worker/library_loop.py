"""Stored pickles name this module. The code is in `integrations.library_loop`."""

from ..integrations.library_loop import Logger

__all__ = ["Logger"]
