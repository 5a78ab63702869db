from collections import Counter

import pytest

from jupyter_expman.clusters.schedulers.base import Job, JobState
from jupyter_expman.control import pool_size
from jupyter_expman.control.allotment import allot
from jupyter_expman.control.trial_sizes import Demand
from jupyter_expman.model import events as ev
from jupyter_expman.model.state import RunState

from ..support.events import launched

# "1" is a rule's size, and "m1" one that a trial can only grow into.
SIZES = {name: {"rule": int(name == "1"), "asks": {}, "fields": {}} for name in ("m1", "1")}


def allotted(started=(), waiting=(), running=(), queued=(), unknown=0, rules=1):
    """Return the workers that each size of a pool of 4 should have, and the waiting jobs that are spare."""
    launch = launched(mode="simultaneous", pool=4, per_job=1, sizes=SIZES, rules=[{}] * rules)
    held = [ev.JobStarted(job_id=f"s{n}", workers=1, size=size) for n, size in enumerate(started)]
    state, jobs = RunState(1).after([launch, *held]), {}
    for sizes, job_state, mark in (
        (waiting, JobState.PENDING, "w"),
        (started, JobState.RUNNING, "s"),
    ):
        for n, size in enumerate(sizes):
            jobs[f"{mark}{n}"] = Job(f"{mark}{n}", launch.sized(size).job_name(), job_state)
    demand = Demand(Counter(running), Counter(queued), unknown, ["", "1"][: 1 + rules])
    wanted = allot(state, launch, jobs.values(), demand, 4)
    return dict(wanted.workers), pool_size.spare(state, jobs, wanted)


@pytest.mark.parametrize(
    ("now", "workers", "spare"),
    [
        ({"queued": {"": 9, "1": 9}}, {"": 2, "1": 2}, []),
        ({"queued": {"": 9, "1": 1}}, {"": 3, "1": 1}, []),
        ({"queued": {"": 9, "1": 9}, "waiting": ["1"] * 4}, {"1": 4}, []),
        ({"queued": {"": 9, "1": 9}, "started": [""] * 4, "waiting": ["1"]}, {"": 4}, ["w0"]),
        ({"queued": {"1": 9}, "running": [""], "started": [""] * 2}, {"": 1, "1": 3}, []),
        ({"queued": {"m1": 1}, "waiting": ["", "m1"]}, {"m1": 1}, ["w0"]),
        ({"unknown": 4}, {"": 1}, []),
        ({"unknown": 4, "started": ["1", "1", "m1"]}, {"1": 2}, []),
        ({"unknown": 4, "started": ["m1"], "rules": 0}, {"": 4}, []),
    ],
)
def test_the_pool_goes_to_the_jobs_that_the_run_has_and_then_evenly(now, workers, spare):
    assert allotted(**now) == (workers, spare)
