import pytest

from jupyter_expman.clusters.schedulers.base import Job, JobState
from jupyter_expman.control import pool_size
from jupyter_expman.model import events as ev
from jupyter_expman.model.state import RunState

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
    order = pool_size.next_order(state, launch, jobs, 3, "1", pool_size.SUCCESSORS)
    assert (order and order.after) == next_behind
