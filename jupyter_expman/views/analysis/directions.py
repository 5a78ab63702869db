"""Whether a metric is better low or high, which decides the "best value" of its curves."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ...model.spec import Objective
from ...store.rows import Row

Basis = Literal["objective", "name", "curves", "nothing"]

# The curves of these turn round when a model overfits, or are only noise.
_LOW = re.compile(
    r"\b(\w*loss|err|error|cost|residual|perplexity|latency|runtime|r?mse|mae|nll|ppl|[wc]er|bp[bcd]|fid|mape|ece)\b"
    r"|\btime( m?s| sec| seconds)?$"
)
_HIGH = re.compile(r"\b(acc|accuracy|auc|auroc|f1|precision|recall|reward|bleu|m?iou|dice|r2)\b")


class Direction(NamedTuple):
    is_low: bool
    basis: Basis


def direction(metric: str, objectives: Sequence[Objective], known: Iterable[Row]) -> Direction:
    for objective in objectives:
        if objective.metric == metric:
            return Direction(not objective.maximize, "objective")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", metric).lower()
    if (is_low := bool(_LOW.search(words))) != bool(_HIGH.search(words)):
        return Direction(is_low, "name")
    # A curve heads down if it ends nearer to its lowest value than to its highest.
    curves = (r.logged[metric] for r in known if metric in r.logged)
    down = sum(
        (last - low < high - last) - (last - low > high - last) for last, low, high in curves
    )
    return Direction(down > 0, "curves" if down else "nothing")
