"""Stored pickles name this module. The code is in `trial.current`."""

from ..trial.current import current_trial

__all__ = ["current_trial"]
