from collections import Counter

import pytest

from jupyter_expman.clusters.schedulers.base import Job, JobState
from jupyter_expman.control import pool_size
from jupyter_expman.control.allotment import Allotment
from jupyter_expman.control.trial_sizes import Demand
from jupyter_expman.model import events as ev
from jupyter_expman.model.state import RunState
from jupyter_expman.worker import exit_status

from ..support.events import launched


@pytest.mark.parametrize(
    ("waiting", "next_behind"),
    [
        ({"2": "", "3": ""}, "1"),
        ({"2": "", "3": "", "4": "1"}, "4"),
        ({"2": "", "3": "", "4": "1", "5": "4"}, None),
        ({"2": "", "3": "", "4": "2"}, None),
    ],
)
def test_two_jobs_wait_in_line_however_many_wait_side_by_side(waiting, next_behind):
    launch = launched(mode="batch-simultaneous", scheduler="slurm", pool=3, per_job=1)
    state = RunState(9).after([launch, ev.JobStarted(job_id="1", workers=1)])
    jobs = {"1": Job("1", launch.job_name(), JobState.RUNNING)}
    for job_id, after in waiting.items():
        jobs[job_id] = Job(job_id, launch.job_name(after=after), JobState.PENDING)
    wanted = Allotment(Counter({"": 3}), Demand(Counter(), Counter({"": 9}), 0))
    order = pool_size.next_order(state, launch, jobs, wanted, "1", pool_size.successors(state))
    assert (order and order.after) == next_behind


@pytest.mark.parametrize(
    ("end", "jobs", "in_line"),
    [
        (exit_status.preempted(), "1", 3),
        (exit_status.preempted(), "112", 4),
        (exit_status.preempted(), "123456789", 6),
        (exit_status.worker_lost("1", "n1", "is gone") | {"may_still_run": True}, "12", 4),
        (exit_status.worker_lost("1", "n1", "was killed"), "12", 2),
        (exit_status.walltime(launched(walltime_s=60)) | {"may_still_run": True}, "12", 2),
    ],
)
def test_one_more_job_waits_for_each_that_the_run_has_lost(end, jobs, in_line):
    state = RunState(9).after([launch := launched()])
    for trial, job_id in enumerate(jobs):
        state.apply(ev.AttemptStarted(trial=trial, attempt=1, version=1, job_id=job_id, host="n1"))
        state.apply(ev.AttemptEnded(trial=trial, attempt=1, **end))
    assert pool_size.successors(state) == in_line
    assert pool_size.successors(state.after([launch])) == 2
