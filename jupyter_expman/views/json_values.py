"""Values in the form that they travel in, as JSON."""

from __future__ import annotations

import math
from typing import Any

from ..model.spec import Scalar

Json = dict[str, Any]

_EXACT_INTEGERS = 2**53


def wire(value: Scalar) -> Any:
    """JSON has no NaN or infinity, and JavaScript no large integer. Each travels as tagged text."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
    return (
        {"number": str(value)} if isinstance(value, int) and abs(value) > _EXACT_INTEGERS else value
    )


def plain(value: Any) -> Any:
    """Undo `wire`."""
    return float(value["number"]) if isinstance(value, dict) else value
