import errno
import math
import os
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyter_expman as expman
from jupyter_expman.metrics.format import good_spans
from jupyter_expman.metrics.reader import read_attempt
from jupyter_expman.metrics.writer import MetricsWriter

CALLS = st.tuples(
    st.dictionaries(st.sampled_from(["a", "b", "# «é» \n", "step"]), st.floats(), min_size=1),
    st.none() | st.integers(-(2**40), 2**40),
)


@settings(max_examples=50)
@given(st.lists(CALLS, min_size=1, max_size=20))
def test_every_point_is_stored_and_a_default_step_follows_the_last(calls):
    expected = {}
    with tempfile.TemporaryDirectory() as folder:
        writer = MetricsWriter(Path(folder, "1.metrics"), continues=False)
        for values, step in calls:
            writer.points(values, step)
            for name, value in values.items():
                points = expected.setdefault(name, [])
                following = points[-1][0] + 1 if points else 0
                points.append((following if step is None else step, repr(value)))
        writer.close()
        data, series = writer.path.read_bytes(), read_attempt(writer.path, 0, None).series
    assert good_spans(data) == [(0, len(data))]
    assert expected == {
        name: list(zip(s.step.tolist(), map(repr, s.value.tolist()), strict=True))
        for name, s in series.items()
    }


def test_a_full_disk_is_noted():
    writer = MetricsWriter("/dev/full", continues=False)
    writer.points({"a": 1.0}, None)
    writer.close()
    assert writer.failure.errno == errno.ENOSPC


def test_a_long_loop_loses_nothing_to_a_kill_and_still_checks_its_values():
    def train(trial):
        for step in range(500):
            trial.log(loss=np.float32(step) if step == 300 else float(step), rate=math.inf)
        try:
            trial.log(loss="1", rate=1.0)
        except TypeError as error:
            print(error, flush=True)
        os.kill(os.getpid(), 9)

    trial = expman.run(train).trials[0]
    assert trial.history()["loss"].to_dict() == {step: step for step in range(500)}
    assert "The metric 'loss' must be one number" in trial.logs()
