import numpy as np

from jupyter_expman.metrics.reader import Series
from jupyter_expman.views.analysis.curves import bucketed, thinned, window_of


def test_a_spike_a_dip_and_a_gap_in_a_million_points_are_all_drawn():
    values = np.sin(np.arange(1_000_003) / 1e4)
    values[[123_457, 654_321, 900_001]] = 50, -50, np.nan
    chosen = thinned(values)
    assert {0, 123_457, 654_321, 900_001, 1_000_002} <= set(chosen.tolist())
    assert len(chosen) < 1100


def test_buckets_keep_the_mean_the_extremes_and_the_ends_and_a_zoom_keeps_its_neighbours():
    steps = np.arange(1002)
    values = steps.astype(float)
    values[[50, 500]] = np.nan, 9999
    series = Series(steps, steps / 2 + 100, values, steps)
    found = bucketed(series, slice(None), 10)
    assert found.mean[[0, 1, 2, -1]].tolist() == [0, 5000 / 99, 150.5, 1001]
    assert (found.low[5], found.high[5], found.broken.tolist()) == (401, 9999, [1])
    for axis, low, high in [("step", 10, 12), ("relative", 5, 6), ("wall", 105, 106)]:
        assert steps[window_of(series, axis, low, high, 100)].tolist() == [9, 10, 11, 12, 13]
