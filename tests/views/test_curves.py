import numpy as np

from jupyter_expman.views.curves import thinned


def test_a_spike_a_dip_and_a_gap_in_a_million_points_are_all_drawn():
    values = np.sin(np.arange(1_000_003) / 1e4)
    values[[123_457, 654_321, 900_001]] = 50, -50, np.nan
    chosen = thinned(values)
    assert {0, 123_457, 654_321, 900_001, 1_000_002} <= set(chosen.tolist())
    assert len(chosen) < 1100
