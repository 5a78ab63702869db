import pytest

from jupyter_expman.model.spec import objectives_of
from jupyter_expman.store.rows import Row
from jupyter_expman.views.analysis.directions import direction

FALLS, RISES, FLAT = [1, 0, 9], [8, 0, 9], [3, 3, 3]  # last, lowest, highest


@pytest.mark.parametrize(
    ("metric", "curves", "expected"),
    [
        ("latency_ms", [RISES], (True, "name")),
        ("valMSE", [FALLS], (True, "name")),
        ("val/loss", [RISES], (True, "name")),
        ("val_acc", [FALLS], (False, "name")),
        ("terrain_score", [RISES], (False, "curves")),
        ("time_alive", [RISES], (False, "curves")),
        ("energy", [FALLS, FALLS, RISES], (True, "curves")),
        ("energy", [FLAT], (False, "nothing")),
        ("cost", [FALLS], (False, "objective")),
        ("size", [RISES], (True, "objective")),
    ],
)
def test_which_way_a_metric_is_better(metric, curves, expected):
    known = [Row(0, "complete", logged={metric: curve}) for curve in curves]
    assert direction(metric, objectives_of("cost", "size"), known) == expected
