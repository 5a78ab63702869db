"""Values as they travel in JSON."""

import math
from typing import final

from typing_extensions import TypedDict

from ....model.spec import Scalar

_EXACT_INTEGERS = 2**53


@final
class NumberAsText(TypedDict):
    """NaN, an infinity, or an integer that is too large for JavaScript."""

    number: str


@final
class Mean(TypedDict):
    """A mean over `n` seeds. One seed alone has no standard deviation."""

    mean: float
    deviation: float | None
    n: int


Value = bool | int | float | str | NumberAsText | Mean | None


def wire(value: Scalar) -> Value:
    """JSON has no NaN or infinity, and JavaScript no large integer. Each travels as tagged text."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
    return (
        {"number": str(value)} if isinstance(value, int) and abs(value) > _EXACT_INTEGERS else value
    )


def plain(value: Value) -> Scalar:
    """Undo `wire`."""
    if not isinstance(value, dict):
        return value
    return value["mean"] if "mean" in value else float(value["number"])
