"""Stored pickles name this module. The code is in `parameters.distributions`."""

from ..parameters.distributions import Distribution, loguniform, randint, uniform

__all__ = ["Distribution", "loguniform", "randint", "uniform"]
