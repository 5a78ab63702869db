"""Curves and bands."""

from typing import Literal

from typing_extensions import NotRequired, TypedDict

from .runs import RunTable
from .values import Value

Axis = Literal["step", "relative", "wall"]


class Band(TypedDict):
    deviations: list[Value]
    counts: list[int]  # how many of the `size` seeds have a value at each step
    size: int
    coarse: bool  # whether zooming would show more


class Curve(TypedDict):
    """A long curve comes in buckets: then `values` are their means, between `lows` and `highs`."""

    trial: int
    metric: str
    started: float  # when the trial logged its first point, of any metric
    steps: list[float]  # or the values of the metric `x`, if one was asked for
    seconds: list[float]
    values: list[Value]
    lows: list[Value] | None
    highs: list[Value] | None
    merged: float  # how many points each bucket stands for
    broken: list[int]  # the buckets that hold a NaN or an infinity
    band: NotRequired[Band]  # for a group of seeds, whose means are then the `values`


class Curves(TypedDict):
    curves: list[Curve]
    problem: str | None


class UsageCurves(TypedDict):
    """Their `metric` is a title, and their `seconds` count the trial's running time. They have no steps."""

    curves: list[Curve]


class Update(TypedDict):
    """What a widget is sent unasked, while its cell waits for the run."""

    run: RunTable
    curves: Curves
    bands: Curves | None
