"""What `usage` says to ask for, from trials and bills that are made up here."""

import math
import re
import shlex
from pathlib import Path

import pytest

from jupyter_expman.metrics.usage_curves import Point
from jupyter_expman.model import events as ev
from jupyter_expman.model.status import Status
from jupyter_expman.options.declarations import RunOptions, check
from jupyter_expman.store.usage import Bill, Held, Sample
from jupyter_expman.views.analysis.advice import advise
from jupyter_expman.views.analysis.needs import Trial, Try
from jupyter_expman.views.text import usage

from ...support.events import ended, launched

GB, HOUR = 1 << 30, 3600
USED = {"cores": 1.4, "peak_memory_bytes": 3 * GB, "gpu_load": 0.3, "gpu_memory_share": 0.1}
ASKED = {"cores": 8, "memory": "32GB", "gpus": 1, "walltime": "12h"}
ENOUGH = {"cores": 2, "memory": "5GB", "gpus": 0.5, "walltime": "1h50m"}


def on_slurm(**fields):
    plain = {"scheduler": "slurm", "mode": "batch-simultaneous", "pool": 4, "per_job": 1}
    had = {"cores": 8, "memory_bytes": 32 * GB, "gpus": 1, "walltime_s": 12 * HOUR, "grace_s": 300}
    return launched(**{**plain, **had, "ranks": 1, "profile": {"gpus": 1}, **fields})


def tried(had, status="complete", seconds=HOUR, usage=USED, **fields):
    return Try(had, seconds, ended(0, 1, status, **{"points": 100, **fields}, usage=usage))


def trial(*tries, status=None, number=9):
    return Trial(number, Status(status or tries[-1].end.status), tries)


def advised(launch, *more, used=USED, finished=4, curve=(), **keywords):
    trials = [trial(tried(launch, usage=used), number=n) for n in range(finished)]
    bills = [Bill(launch, "worker", Held(HOUR, launch.cores, launch.gpus, 1))] * finished
    return advise(launch, {0: [*trials, *more]}, bills, lambda _: curve, **keywords)


def said(advice):
    return "\n".join(usage.lines(advice))


def test_the_advice_is_what_was_used_with_headroom_and_the_manual_shows_it():
    advice = advised(on_slurm())
    assert advice.options == ENOUGH
    assert advice.saved == {"core_hours": 24, "gpu_hours": 2, "memory_gb_hours": 108}
    assert said(advice) in (Path(__file__).parents[3] / "docs" / "usage.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("used", "changed"),
    [
        ({"cores": 1.02}, {"cores": 1}),
        ({"cores": 7.9}, {"cores": 8}),
        ({"cores": 12}, {"cores": 12}),
        ({"children": 6}, {"cores": 6}),
        ({"children": 30}, {"cores": 8}),
        ({"peak_memory_bytes": 28 * GB}, {"memory": "32GB"}),
        ({"peak_memory_bytes": 31 * GB}, {"memory": "40GB"}),
        ({"gpu_load": 0.1}, {"gpus": 0.25}),
        ({"gpu_load": 0.1, "gpu_memory_share": 0.45}, {"gpus": 1}),
        ({"gpu_load": 0, "gpu_memory_share": 0}, {"gpus": 0}),
    ],
)
def test_each_amount_follows_its_own_measurement(used, changed):
    assert advised(on_slurm(), used=USED | used).options == ENOUGH | changed


def test_a_gpu_is_shared_only_by_workers_that_fill_it():
    def gpus(finished=4, **fields):
        options = advised(
            on_slurm(**fields), used=USED | {"gpu_load": 0.1}, finished=finished
        ).options
        return options.get("gpus"), options.get("pool")

    assert [gpus(finished=1), gpus(finished=3), gpus(pool=1)] == [(1, None), (0.5, None), (0.25, 4)]
    assert gpus(pool=1, options={"mode": "batch-sequential"}) == (1, None)
    assert gpus(pool=2, scheduler="local", profile={}) == (0.5, None)
    assert gpus(pool=1, scheduler="local", profile={}) == (None, None)
    assert gpus(profile={"gpus": "a100:1", "per_job": 2}) == ("a100:0.5", None)
    assert [gpus(ranks=2), gpus(gpus=4)] == [(1, None), (4, None)]


@pytest.mark.parametrize(
    ("status", "cause"),
    [("error", "exception"), ("error", "timeout"), ("stopped", "timeout"), ("canceled", "")],
)
def test_a_trial_that_did_not_run_to_its_end_keeps_what_it_had(status, cause):
    advice = advised(launch := on_slurm(), trial(tried(launch, status, 60, cause=cause, points=2)))
    assert (advice.options, advice.saved) == (ASKED, {})
    assert "32GB, as before. The peak was 3.0 GB. Trial 9 has not run to its end" in said(advice)


def test_so_do_trials_that_run_wait_are_yet_to_be_drawn_or_lost_an_attempt():
    launch = on_slurm()
    lost = trial(tried(launch, "interrupted", usage={}), tried(launch))
    for other in (trial(Try(launch, 0, None), status="running"), trial(status="queued")):
        assert advised(launch, other).options == ASKED
    assert advised(launch, lost).options == ASKED | {"walltime": "4h"}
    assert advised(launch, has_more=True).options == ASKED
    unlimited = advised(on_slurm(memory_bytes=None), trial(status="queued"))
    assert ("memory" in unlimited.options, "Not known." in said(unlimited)) == (False, True)


def test_a_trial_that_ran_out_gets_more_than_it_had_whatever_the_looks_saw():
    launch, larger = on_slurm(), on_slurm(memory_bytes=64 * GB)
    full = tried(launch, "error", cause="memory")
    assert advised(launch, trial(full)).options == ASKED | {"memory": "64GB"}
    assert "Trial 9 ran out of memory" in said(advised(launch, trial(full)))
    assert advised(launch, trial(full, tried(larger, seconds=1))).options["memory"] == "64GB"
    limited = on_slurm(options={"max_memory": "32GB"})
    assert advised(limited, trial(full)).options["max_memory"] == "64GB"

    shared = on_slurm(gpu_sharers=4)
    overflow = tried(shared, "error", cause="memory", code=ev.GPU_FULL)
    assert advised(shared, trial(overflow)).options == ASKED | {"gpus": 0.5}
    too_long = tried(launch, "error", 12 * HOUR, cause="walltime")
    assert advised(launch, trial(too_long)).options["walltime"] == "1d"


def test_the_walltime_holds_a_whole_trial_but_one_with_checkpoints_needs_no_more_than_it_had():
    launch = on_slurm()
    parts = tried(launch, "interrupted", 2 * HOUR, cause="preempted"), tried(launch, checkpoint=1)
    assert advised(launch, trial(*parts)).options["walltime"] == "5h"
    handed_over = tried(launch, "interrupted", 12 * HOUR, cause="walltime"), parts[1]
    assert advised(launch, trial(*handed_over)).options["walltime"] == "12h"
    assert advised(launch, trial(tried(launch, seconds=11.5 * HOUR))).options["walltime"] == "18h"


def test_a_pruned_trial_is_taken_to_grow_as_the_finished_ones_did():
    def pruned(**fields):
        used = USED | {"peak_memory_bytes": 4 * GB}
        return trial(tried(launch, "stopped", HOUR / 2, used, cause="pruned", **fields))

    launch = on_slurm()
    curve = [  # whose memory triples at half time
        Sample(1, at, Point(0, 0, 1.4, GB * (1 if at < HOUR / 2 else 3), 30, GB))
        for at in range(60, HOUR, 60)
    ]
    advice = advised(launch, pruned(points=10), curve=curve)
    assert advice.options == ENOUGH | {"memory": "16GB", "walltime": "8h"}
    assert "allows for the pruned trials" in said(advice)
    assert advised(launch, pruned(points=10, progress=[3, 4]), curve=curve).options == ENOUGH | {
        "memory": "6GB"
    }
    assert advised(launch, pruned(points=10)).options == ASKED | {"walltime": "8h"}  # no curves
    assert advised(launch, pruned(points=150), curve=curve).options == ASKED
    assert advised(launch, pruned(points=10), finished=0).options == ASKED


def test_what_was_not_measured_is_not_mentioned_and_whole_nodes_save_nothing():
    earlier = {"cpu_s": 9, "peak_memory_bytes": 3 * GB, "gpu_percent": 1, "gpu_memory_bytes": 1}
    advice = advised(on_slurm(walltime_s=None), used=earlier)
    assert (advice.options, re.search("core|(?i:gpu)|walltime", said(advice))) == (
        {"memory": "5GB"},
        None,
    )
    assert said(advised(on_slurm(walltime_s=None, ranks=2), used=earlier)) == ""  # only their sum
    whole = advised(on_slurm(whole_nodes=True))
    assert (whole.options, whole.saved, "whole nodes" in said(whole)) == (ENOUGH, {}, True)


def test_each_rule_has_its_own_advice_and_does_not_inherit_a_smaller_one():
    def rule(number, asks, **fields):
        return {"rule": number, "asks": asks, "fields": fields}

    sizes = {
        "1": rule(1, {"ranks": 2, "queue": "big"}, ranks=2),
        "1m1": rule(
            1, {"ranks": 2, "queue": "big", "memory": "64GB"}, ranks=2, memory_bytes=64 * GB
        ),
        "2": rule(2, {"cores": 16}, cores=16),
    }
    rules = [{"where": "size == 'large'"}, {"where": 'name == "$x"'}]
    launch = on_slurm(sizes=sizes, rules=rules)
    large = USED | {"peak_memory_bytes": 30 * GB, "worker_memory_bytes": 16 * GB, "cores": 3}
    by_rule = {
        0: [trial(tried(launch))] * 2,
        1: [trial(tried(launch.sized("1"), usage=large))],
        2: [trial(status="queued")],
    }
    bills = [
        Bill(launch, "worker", Held(HOUR, 8, 1, 1)),
        Bill(launch.sized("1"), "worker", Held(HOUR, 16, 2, 1)),
        Bill(launch, "driver", Held(9 * HOUR, 1, 0, 0)),
    ]
    advice = advise(launch, by_rule, bills, lambda _: ())
    own = {"ranks": 2, "queue": "big", "cores": 4, "memory": "21GB", "gpus": 1, "walltime": "1h50m"}
    resources = {"size == 'large'": own, 'name == "$x"': ASKED | {"cores": 16}}
    assert advice.options == ENOUGH | {"resources": resources}
    assert advice.saved == {"core_hours": 6 + 8, "gpu_hours": 0.5, "memory_gb_hours": 27 + 22}
    assert "Each worker, where size == 'large':\n  cores     4 in place of 8." in said(advice)
    pasted = check(RunOptions, {"resources": shlex.split(usage.as_json(advice)["options"])[-3::2]})
    assert [(where, own["memory"]) for where, own in pasted.resources.items()] == [
        (where, own["memory"]) for where, own in resources.items()
    ]

    # With no limit to keep, only leaving out `memory` protects the trial that has not run.
    unlimited = on_slurm(sizes=sizes, rules=rules, memory_bytes=None)
    options = advise(unlimited, by_rule, bills, lambda _: ()).options
    assert ("memory" in options, options["resources"]["size == 'large'"]["memory"]) == (
        False,
        "21GB",
    )


def test_a_long_trials_table_is_short_and_keeps_its_peak():
    samples = [
        Sample(1 + n // 500, 600 * n, Point(n, 0, 2, GB * (9 if n == 7 else 1), math.nan, math.nan))
        for n in range(1000)
    ]
    heading, *rows = (row.split() for row in usage.curves_table(samples))
    assert (heading, len(rows)) == (["time", "attempt", "cores", "memory"], 20)
    assert (rows[0][-4:], rows[-1][-4:]) == (["1", "2.0", "9.0", "GB"], ["2", "2.0", "1.0", "GB"])
