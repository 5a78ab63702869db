"""Stored pickles name this module. The code is in `trial.trial`."""

from ..trial.trial import Trial

__all__ = ["Trial"]
