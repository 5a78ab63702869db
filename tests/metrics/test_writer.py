import errno
import math
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyter_expman as expman
from jupyter_expman.metrics import writer as cells
from jupyter_expman.metrics.reader import read_attempt
from jupyter_expman.metrics.writer import MetricsWriter
from jupyter_expman.store import repeats

NAMES = ["a", "b", "# «é» \n", "step"]
CALLS = st.tuples(
    st.dictionaries(st.sampled_from(NAMES), st.floats(), min_size=1),
    st.none() | st.integers(-(2**40), 2**40),
    st.sampled_from([1, 2, 60]),
)


def log(writer, values, step=None):
    if not (was_quick := writer.repeat(values, step)):
        writer.points(values, step)
    return was_quick


def stored(path):
    data = path.read_bytes()
    assert cells.good_spans(data) == [(0, len(data))]
    series = read_attempt(path, 0, None).series
    return {name: (s.step.tolist(), s.value.tobytes()) for name, s in series.items()}


@settings(max_examples=50)
@given(st.lists(CALLS, min_size=1, max_size=8))
def test_the_quick_way_stores_what_the_plain_one_does(calls):
    with tempfile.TemporaryDirectory() as folder:
        quick, plain = (MetricsWriter(Path(folder, name), continues=False) for name in "qp")
        first, *_ = calls[0]
        for values, step, times in [(first, None, 60), *calls]:
            for _ in range(times):
                log(quick, values, step)
                plain.points(values, step)
        assert (stored(quick.path), quick.steps) == (stored(plain.path), plain.steps)
        assert quick.repeat is not repeats.never
        quick.close()
        plain.close()


@pytest.fixture
def writer(tmp_path):
    writer = MetricsWriter(tmp_path / "1.metrics", continues=False)
    assert [log(writer, {"a": 1.0, "b": 2.0}) for _ in range(51)] == [False] * 50 + [True]
    yield writer
    writer.close()


@pytest.mark.parametrize("values", [{"a": 1.0}, {"a": 1.0, "c": 1.0}, {"a": 1.0, "b": "2"}])
def test_it_leaves_any_other_call_alone(writer, values):
    before = writer.path.read_bytes(), dict(writer.steps)
    assert not writer.repeat(values, None)
    assert (writer.path.read_bytes(), writer.steps) == before


def test_it_counts_on_from_a_checkpoint(writer):
    writer.steps = {"a": 70}
    assert [log(writer, {"a": 1.0, "b": 2.0}) for _ in range(2)] == [False, True]
    assert writer.steps == {"a": 72, "b": 2}


def test_a_full_disk_is_noted(writer):
    os.dup2(full := os.open("/dev/full", os.O_WRONLY), writer._fd)
    os.close(full)
    assert log(writer, {"a": 1.0, "b": 2.0})
    assert (writer.failure.errno, writer.repeat) == (errno.ENOSPC, repeats.never)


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
