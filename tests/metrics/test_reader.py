import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_expman.metrics import reader
from jupyter_expman.metrics.format import CELL_BYTES
from jupyter_expman.metrics.reader import read_history
from jupyter_expman.metrics.writer import MetricsWriter
from jupyter_expman.model import clock
from jupyter_expman.store.layout import Layout

from ..support.inside import flip_byte


@pytest.fixture
def folder(tmp_path):
    folder = Layout(tmp_path)
    folder.trial_dir(0).mkdir(parents=True)
    return folder


def writer(folder, attempt, continues=True):
    return MetricsWriter(folder.attempt_file(0, attempt, "metrics"), continues=continues)


def points(folder, attempt=1):
    series = read_history(folder, 0, attempt).series
    return {
        name: list(zip(s.step.tolist(), s.value.tolist(), strict=True))
        for name, s in series.items()
    }


def test_the_default_step_counts_per_metric_and_follows_a_given_one(folder):
    log = writer(folder, 1)
    log.points({"a": 1.0, "b": 2.0}, None)
    log.points({"a": 3.0}, None)
    log.points({"b": 4.0}, 10)
    log.points({"b": 5.0}, None)
    assert points(folder) == {"a": [(0, 1), (1, 3)], "b": [(0, 2), (10, 4), (11, 5)]}


def test_extremes_skip_nan_and_the_last_value_does_not(folder):
    log = writer(folder, 1)
    for value in (2.0, -math.inf, 5.0, math.nan):
        log.points({"a": value}, None)
    assert str(read_history(folder, 0, 1).summary()) == "{'a': [nan, -inf, 5.0]}"


def write_sample(folder):
    log = writer(folder, 1)
    for step in range(6):
        log.points({"a metric with a long name, é": float(step)}, None)
        log.note(info={"phase": "x" * 30 + str(step)})
    return folder.attempt_file(0, 1, "metrics")


def test_a_file_cut_at_any_byte_gives_the_points_before_the_cut(folder):
    path = write_sample(folder)
    data, (whole,) = path.read_bytes(), points(folder).values()
    counts = []
    for cut in range(len(data) + 1):
        path.write_bytes(data[:cut])
        found = next(iter(points(folder).values()), [])
        assert found == whole[: len(found)]
        counts.append(len(found))
    assert counts == sorted(counts)
    assert set(counts) == set(range(7))


def test_a_wrong_byte_anywhere_is_noticed_and_invents_nothing(folder):
    path = write_sample(folder)
    data, whole = path.read_bytes(), points(folder)
    for at in range(0, len(data), 7):
        path.write_bytes(data)
        flip_byte(path, at)
        history = read_history(folder, 0, 1)
        assert history.damaged
        assert history.info["phase"] in ("x" * 30 + "4", "x" * 30 + "5")
        for name, found in points(folder).items():
            assert set(found) <= set(whole[name])
            assert len(found) >= 5


def test_a_hole_of_zeros_costs_only_the_points_in_it(folder):
    log = writer(folder, 1)
    for step in range(100):
        log.points({"a": float(step)}, None)
    path = folder.attempt_file(0, 1, "metrics")
    data = path.read_bytes()
    path.write_bytes(data[: -20 * CELL_BYTES] + bytes(10 * CELL_BYTES) + data[-10 * CELL_BYTES :])
    assert [step for step, _ in points(folder)["a"]] == [*range(80), *range(90, 100)]


def test_an_attempt_that_starts_over_replaces_all_before_it(folder):
    writer(folder, 1).points({"a": 1.0, "old": 1.0}, 5)
    writer(folder, 2, continues=False).points({"a": 2.0}, 7)
    assert points(folder, 2) == {"a": [(7, 2)]}


def test_with_a_librarys_checkpoints_a_point_replaces_earlier_ones_from_its_step_on(folder):
    first = writer(folder, 1)
    for step in range(5):
        first.points({"a": 1.0}, step)
    writer(folder, 3).points({"a": 3.0}, 3)  # the second attempt left no file
    assert points(folder, 3) == {"a": [(0, 1), (1, 1), (2, 1), (3, 3)]}


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), max_size=6), st.booleans())
def test_attempts_that_die_anywhere_join_into_one_curve(tmp_path_factory, lives, steps_repeat):
    """Each life logs some points, saves a checkpoint, logs some more and is killed."""
    folder = Layout(tmp_path_factory.mktemp("lives"))
    folder.trial_dir(0).mkdir(parents=True)
    done, checkpoint = 0, None

    def step_of(index):
        return index % 3 if steps_repeat else index

    for attempt, (before, after) in enumerate([*lives, (1, 0)], 1):
        log = writer(folder, attempt, continues=checkpoint is not None)
        log.points({"setup": 1.0}, None)
        if checkpoint:
            log.restored(*checkpoint)
        for index in range(done, done + before + after):
            log.points({"a": float(index)}, step_of(index))
            if index == done + before - 1:
                checkpoint = (attempt, log.sync())
        done += before
    assert points(folder, attempt) == {
        "setup": [(0, 1)],
        "a": [(step_of(i), i) for i in range(done)],
    }


@pytest.mark.parametrize("block_cells", [1, 3, 7])
def test_a_file_reads_the_same_in_blocks_of_any_size(tmp_path, monkeypatch, block_cells):
    writer = MetricsWriter(tmp_path / "1.metrics", continues=True)
    writer.points({"before the restore": 1.0, "a": 0.0}, None)
    writer.restored(1, 5)
    for step in range(9):
        writer.points({"a": step / 2, "a metric with a long name": -1.0 * step}, None)
        writer.progress(step, 9)
    writer.note(info={"done": True})

    def read():
        found = reader.read_attempt(writer.path, 2, None, placed=True)
        series = {name: [a.tolist() for a in s.arrays()] for name, s in found.series.items()}
        return {**vars(found), "series": series}

    whole = read()
    monkeypatch.setattr(reader, "_BLOCK_BYTES", block_cells * 32)
    assert (read(), whole["series"]["a"][0], whole["progress"]) == (whole, [*range(1, 10)], [8, 9])


def test_a_refused_name_does_not_cost_the_curve_that_came_with_it(folder):
    log = writer(folder, 1)
    with pytest.raises(TypeError):
        log.points({"a": 1.0, 5: 2.0}, 0)
    log.points({"a": 3.0}, 1)
    assert read_history(folder, 0, 1).series["a"].value.tolist() == [3]


def test_one_metric_past_the_limit_is_refused_by_name_and_the_rest_go_on(folder):
    log = writer(folder, 1)
    log.points({f"m{n}": 1.0 for n in range(10_000)}, 0)
    with pytest.raises(ValueError, match="10,000 different metrics, so it cannot add 'extra'"):
        log.points({"extra": 1.0}, 0)
    log.points({"m0": 2.0}, 1)
    assert read_history(folder, 0, 1, {"m0"}).series["m0"].value.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("read", "later", "expected"),
    [
        pytest.param([100, 21], [2, 3, 4], [0, 1, 2, 3, 4], id="saved after the point"),
        pytest.param([100, 19], [2, 3, 4], [0, 1, 2, 3, 4], id="saved before the point"),
        pytest.param([100, 41], [4], [0, 1, 2, 3, 4], id="saved after the last"),
        pytest.param(None, [7], [7], id="read nothing"),
        pytest.param([100, 5], [7], [7], id="read what is older than the curve"),
        pytest.param([200, 21], [7], [7], id="read once it had begun"),
        pytest.param([100, 41], [0, 1, 2], [0, 1, 2], id="logs the same again"),
        pytest.param(None, [], [0, 1, 2, 3], id="has logged nothing yet"),
    ],
)
def test_a_curve_with_no_steps_goes_on_from_the_file_that_was_read(
    folder, monkeypatch, read, later, expected
):
    first = writer(folder, 1, continues=False)
    for value in range(4):
        monkeypatch.setattr(clock, "now", lambda value=value: 10.0 * (value + 1))
        first.points({"a": value}, None)
    monkeypatch.setattr(clock, "now", lambda: 110.0)
    second = MetricsWriter(folder.attempt_file(0, 2, "metrics"), continues=False, may_go_on=True)
    second.note(**({"read": read} if read else {}))
    for value in later:
        second.points({"a": value}, None)
    assert points(folder, 2) == {"a": list(enumerate(expected))}
