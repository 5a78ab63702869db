"""PBS's replies, as recorded from a real server. test_contract.py runs on a live one, if there is one."""

import json
import shlex
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import pbs
from jupyter_expman.clusters.schedulers.base import JobState, SchedulerError, look_up

REPLIES = json.loads((Path(__file__).parents[1] / "data" / "openpbs-replies.json").read_text())[
    "replies"
]


@pytest.fixture
def replay(wrap):
    def replay(command, case):
        reply = REPLIES[case]
        wrap(
            command,
            f"printf %s {shlex.quote(reply['stdout'])}; printf %s {shlex.quote(reply['stderr'])} >&2; exit {reply['exit']}",
        )

    return replay


@pytest.mark.parametrize(
    ("case", "state"),
    [
        ("running", JobState.RUNNING),
        ("queued, can never run", JobState.PENDING),
        ("held by a dependency", JobState.PENDING),
        ("finished, exit 0", JobState.COMPLETED),
        ("finished, exit 3", JobState.FAILED),
        ("deleted while running", JobState.CANCELED),
        ("deleted while queued", JobState.CANCELED),
        ("walltime exceeded", JobState.TIMEOUT),
    ],
)
def test_each_recorded_status_reads_right(case, state):
    assert [job.state for job in pbs.Pbs().parse(REPLIES[case]["stdout"])] == [state]


def test_a_wrapped_comment_is_joined_and_time_left_is_worked_out():
    (waiting,) = pbs.Pbs().parse(REPLIES["queued, can never run"]["stdout"])
    assert (waiting.id, waiting.why_pending) == (
        "1003",
        "Can Never Run: Insufficient amount of resource: ncpus (R: 99 A: 16 T: 16)",
    )
    assert pbs.Pbs().parse(REPLIES["finished, exit 0"]["stdout"])[0].time_left_s == 299


def test_jobs_that_have_just_ended_do_not_spoil_a_listing_or_a_cancel(replay, monkeypatch):
    monkeypatch.setattr(pbs, "NAME_PREFIX", "sweep-")
    replay("qselect", "select by name")
    replay("qstat", "several ids without history: running, finished, unknown")
    assert [(job.id, job.state) for job in pbs.Pbs().jobs()] == [("1002", JobState.RUNNING)]
    for case in ("delete a finished job", "delete an unknown job", "delete an exiting job"):
        replay("qdel", case)
        pbs.Pbs().cancel(["1000"])
    replay("qdel", "unknown queue")
    with pytest.raises(SchedulerError):
        pbs.Pbs().cancel(["1000"])


@pytest.mark.parametrize(
    "case",
    ["unknown id", "history off: a running job asked with -x", "history off: a finished job"],
)
def test_with_no_history_a_jobs_end_is_unknown(replay, case):
    replay("qstat", case)
    assert look_up(pbs.Pbs(), [], {"1000": "name"})[0].state is JobState.GONE


@pytest.mark.parametrize(
    ("code", "state"),
    [
        (0, JobState.COMPLETED),
        (-11, JobState.TIMEOUT),
        (-10, JobState.OUT_OF_MEMORY),
        (271, JobState.CANCELED),
        (3, JobState.FAILED),
    ],
)
def test_torques_exit_codes_read_as_its_manual_says(code, state):
    text = f"Job Id: 179.host\n    Job_Name = x\n    job_state = C\n    exit_status = {code}\n"
    assert [job.state for job in pbs.Torque().parse(text)] == [state]


@pytest.mark.parametrize(
    ("scheduler", "directive"),
    [
        ("pbs", "#PBS -l select=1:ncpus=2:ngpus=1:mem=24576mb"),
        ("torque", "#PBS -l nodes=1:ppn=2:gpus=1,mem=24576mb"),
    ],
)
def test_a_refusal_shows_qsubs_words_and_the_script_in_the_sites_dialect(
    replay, project, scheduler, directive
):
    replay("qsub", "gpus where the site defines none")
    (project / "expman.toml").write_text(f'[clusters.hpc]\nscheduler = "{scheduler}"')
    with pytest.raises(expman.ExpmanError, match="qsub: Unknown resource: ngpus") as caught:
        expman.run(lambda: 1, cluster="hpc", cores=2, gpus=1, memory="24GB", walltime="1-12:00:00")
    assert {directive, "#PBS -l walltime=36:00:00"} <= set(str(caught.value).splitlines())
    assert not (project / "expman_runs").exists()


def test_queues_are_discovered(replay):
    replay("qstat", "queues")
    assert pbs.Pbs().queues() == [("workq", "up", "", "")]


def test_a_per_job_that_fits_no_host_is_refused_though_pbs_would_queue_it(replay, wrap, project):
    replay("qstat", "queues")
    vnode = "     resources_available.host = a\n     resources_available.ncpus = 8\n     resources_available.ngpus = 2\n"
    wrap("pbsnodes", f"echo 'a[0]\n{vnode}\na[1]\n{vnode}'")
    (project / "expman.toml").write_text('[clusters.hpc]\nscheduler = "pbs"')
    with pytest.raises(
        expman.ExpmanError, match="per_job=5 fits no node: the largest node has room for 4"
    ):
        expman.run(lambda n: n, {"n": range(8)}, cluster="hpc", gpus=1, per_job=5)
