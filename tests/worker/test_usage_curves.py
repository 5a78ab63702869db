"""What is recorded of an attempt's use of CPU, memory and GPU, on a clock of the test's own."""

import itertools
import math
from types import SimpleNamespace

import pytest

from jupyter_expman import files
from jupyter_expman.metrics import usage_curves
from jupyter_expman.metrics.usage_curves import Point, UsageWriter
from jupyter_expman.worker.health import gpus
from jupyter_expman.worker.health.usage import Level, Look, Recorder, of_ranks

GB = 1 << 30
NAN = math.nan


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    for module in (usage_curves, gpus):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_a_week_is_a_small_file_that_is_seldom_written_and_keeps_its_spike(clock, tmp_path):
    recorder, sizes = Recorder(UsageWriter(path := tmp_path / "1.usage")), {}
    for second in [*range(1, 600), *range(600, 7 * 86400, 10)]:
        clock.now = second
        recorder.see(Look(second, 3 * second, 9 * GB if second == 500_000 else GB))
        sizes.setdefault(files.size_of(path), second)
    recorder.finish()
    points, written_at = usage_curves.read(path), [*sizes.values()][1:]
    assert (500 < len(points) < 1000, path.stat().st_size < 32_000) == (True, True)
    assert {point.cores for point in points} == {3}
    assert [point.memory_bytes for point in points if point.memory_bytes != GB] == [9 * GB]
    assert all(math.isnan(point.gpu_percent) for point in points)
    assert written_at[0] < 10
    assert min(later - at for at, later in itertools.pairwise(written_at)) >= 60


def test_a_moment_costs_no_file_and_a_fault_of_the_disk_costs_no_other_point(tmp_path):
    writer = UsageWriter(path := tmp_path / "late" / "1.usage")
    writer.add(Point(0, 1, 1, GB, NAN, NAN))
    writer.add(Point(0, 2, 4, 1, 50, NAN))  # another rank's
    writer.flush()
    writer.add(Point(1, 3, 1, GB, NAN, NAN))
    writer.flush()  # which fails, and must not make the folder
    path.parent.mkdir()
    writer.add(Point(2, 4, 1, GB, NAN, NAN))
    writer.flush()
    assert next(point[:5] for point in usage_curves.read(path)) == (0, 2, 4, GB, 50)
    path.write_bytes(path.read_bytes()[:40] + b"?" + path.read_bytes()[41:] + b"torn")
    assert [point.slot for point in usage_curves.read(path)] == [0, 2]

    short = UsageWriter(tmp_path / "2.usage")
    short.add(Point(0, 1, 1, GB, NAN, NAN))
    short.flush()
    assert not (tmp_path / "2.usage").exists()


@pytest.mark.parametrize(("burst_s", "needed"), [(0, 1), (2, 1), (200, 6.4), (1000, 7.3)])
def test_a_short_burst_needs_no_cores_of_its_own_but_a_long_one_does(burst_s, needed):
    level = Level()
    level.add(1, 1000)
    level.add(8, burst_s)
    assert level.needed() == pytest.approx(needed, abs=0.3)


def test_the_ranks_totals_are_summed_and_their_needs_are_those_of_the_neediest():
    first = {"cpu_s": 5, "peak_memory_bytes": GB, "cores": 1, "gpu_load": 0.2, "data_wait_s": 3}
    second = {"cpu_s": 20, "peak_memory_bytes": 3 * GB, "cores": 4, "children": 2}
    assert of_ranks([first, second]) == {
        "cpu_s": 25,
        "peak_memory_bytes": 4 * GB,
        "data_wait_s": 3,
        "cores": 4,
        "worker_memory_bytes": 3 * GB,
        "children": 2,
    }
    assert not of_ranks([first, {}]).keys() & {"cores", "worker_memory_bytes"}  # a lost rank


def test_the_share_of_gpu_memory_needs_a_few_looks_and_counts_torchs_own_peak(clock, monkeypatch):
    monkeypatch.setattr(gpus, "visible_gpus", lambda: ["0"])
    monkeypatch.setattr(gpus, "ask_nvidia", lambda *_: ["30, 2048, 16384"])
    meter, shares = gpus.Meter(), []
    for clock.now in range(0, 40, 10):
        meter.sample()
        shares.append(meter.memory_share(0))
    assert (shares, meter.memory_share(7 * GB)) == ([None, None, None, 1 / 8], 1 / 2)
    monkeypatch.setattr(gpus, "ask_nvidia", lambda *_: ["[N/A], [N/A], [N/A]"])
    assert ((mig := gpus.Meter()).sample(), mig.last, mig.memory_share(GB)) == (False, (), None)
