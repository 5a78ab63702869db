"""Queues where jobs wait long, run one at a time, or are refused."""

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status
from .trials import steps

slow = pytest.mark.slow_site
ON_GPU = {"cluster": "slurm", "queue": "gpu", "gpus": 1}


@pytest.mark.parametrize(
    "name",
    [
        "one_slot",
        "gpu_minimum_denied",
        *(
            pytest.param(name, marks=slow)
            for name in (
                "long_wait",
                "two_slots",
                "gpu_minimum_pending",
                "no_arrays",
                "submit_limit",
            )
        ),
    ],
)
def test_a_sweep_needs_no_profile(site, name):
    started = site(name)
    run = expman.run(lambda n: n, {"n": range(8)}, pool=4, **ON_GPU).wait()
    assert [trial.output() for trial in run.trials] == list(range(8))
    until(lambda: not started.slurm.queue())
    assert {charge.gpus for charge in started.billed()} == {1}


@slow
@pytest.mark.parametrize("name", ["one_slot", "long_wait"])
def test_jobs_that_never_overlap_finish_a_sweep_that_is_longer_than_two_walltimes(site, name):
    started = site(name)
    run = expman.run(steps, {"n": range(4), "seconds": 28}, walltime="1m", **ON_GPU).wait()
    assert [trial.output() for trial in run.trials] == list(range(4))
    assert run.curves()["value"].tolist() == list(range(28)) * 4
    until(lambda: not started.slurm.queue())
    bill, usage = started.billed(), run.refresh().usage()
    assert [charge.state for charge in bill] == ["COMPLETED"] * 3
    assert usage["gpu_hours"] * 3600 == pytest.approx(bill.gpu_seconds, abs=2 * len(bill))


@slow
def test_successors_carry_a_run_where_jobs_may_not_submit_and_the_unused_leave(site):
    started = site("no_gres", "successors = 3")
    run = expman.run(steps, {"n": 0, "seconds": 100}, walltime="1m", **ON_GPU).wait()
    assert [attempt.job_id for attempt in run.trials[0].attempts] == run.job_ids[:3]
    assert (run.trials[0].status, inside.state(run).warnings) == ("complete", ())
    until(lambda: not started.slurm.queue())
    assert len(started.billed()) == 3


@slow
def test_without_successors_such_a_run_ends_by_naming_them(site):
    site("no_gres")
    run = expman.run(steps, {"n": 0, "seconds": 200}, walltime="1m", **ON_GPU).wait()
    assert run.status == "interrupted"
    assert "not available on compute nodes" in run.reason
    assert "set `successors`" in run.reason


@slow
def test_a_request_that_waits_for_ever_ends_the_run_with_the_reason_and_the_setting(site):
    started = site("gpu_minimum_pending")
    run = expman.run(lambda: 1, cluster="slurm").wait()
    assert (run.status, "(QOSMinGRES)" in run.reason, "`gpus`" in run.reason) == (
        "error",
        True,
        True,
    )
    until(lambda: not started.slurm.queue())
    assert run.resume(gpus=1).wait().trials[0].output() == 1


@slow
@pytest.mark.slurm_since("24.11")
def test_a_job_that_only_one_of_its_qos_refuses_waits_for_the_other(site):
    started = site("two_qos", "job_extra_directives = ['--qos=busy,short']")
    run = expman.run(lambda: 1, cluster="slurm")
    until(lambda: "QOSMaxWallDurationPerJobLimit" in run.refresh().reason)
    assert (run.status, "never" in run.reason) == ("queued", False)
    started.slurm.sacctmgr("modify", "qos", "busy", "set", "GrpJobs=-1")
    assert run.wait().trials[0].output() == 1


@slow
def test_a_drivers_own_job_that_the_queue_refuses_can_ask_for_a_gpu(site, project):
    started = site("gpu_minimum_denied", "driver.walltime = '1h'")
    with pytest.raises(expman.ExpmanError, match=r"`gpus`.*under \[clusters.slurm.driver\]"):
        expman.run(lambda: 1, **ON_GPU)
    (project / "expman.toml").write_text("[clusters.slurm.driver]\ngpus = 1")
    run = expman.run(lambda: gate(), **ON_GPU)
    until(lambda: started.slurm.ids("driver", "RUNNING"))
    open_gate()
    assert run.wait().trials[0].status == "complete"


@slow
def test_a_drivers_own_job_gives_the_only_slot_to_the_pool(site):
    started = site("one_slot", "driver.queue = 'cpu'")
    started.slurm.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    run = expman.run(lambda n: n, {"n": range(2)}, **ON_GPU)
    until(lambda: inside.state(run.refresh()).driver)
    started.slurm.run("scontrol", "update", "PartitionName=gpu", "State=UP")
    assert [trial.output() for trial in run.wait().trials] == [0, 1]


@slow
def test_at_a_limit_on_submissions_it_asks_seldom_and_records_only_real_jobs(site):
    started = site("submit_limit", jobs=2)
    run = expman.run(steps, {"n": range(6), "seconds": 8}, pool=4, **ON_GPU).wait()
    assert run.table()["status"].tolist() == ["complete"] * 6
    assert "took only 2 of its 4 jobs" in inside.state(run).warnings[0]
    until(lambda: not started.slurm.queue())
    listed = started.slurm.run("squeue", "--noheader", "--states=all", "--format=%i").split()
    assert sorted(run.job_ids) == sorted(listed)
    assert len([call for call in started.calls.made("sbatch") if call.job]) <= 8


@slow
def test_a_check_notices_a_limit_on_running_jobs_and_prints_the_line_for_it(site, capsys):
    site("two_slots")
    execute(["check", "slurm", "--pool", "8"], Console(), "expman")
    printed = capsys.readouterr().out
    assert "You may run 2 jobs at a time." in printed
    assert "   [clusters.slurm]\n   per_job = 4" in printed


@slow
def test_a_run_waits_for_nodes_that_are_drained(site, capsys):
    started = site("friendly")
    with started.slurm.drained("n1,n2"):
        run = expman.run(lambda: 1, **ON_GPU)
        assert "nodes that are drained or down (maintenance)" in capsys.readouterr().err
        assert run.refresh().status == "queued"
        with pytest.raises(expman.ExpmanError, match="could not be queued"):
            expman.run(lambda: 1, cluster="slurm", gpus=9)
    assert run.wait().trials[0].output() == 1


@slow
def test_trials_go_on_while_the_controller_is_stopped_and_a_cancel_takes_effect(site, capsys):
    started = site("friendly", "poll = '1s'")
    run = expman.run(lambda n: gate("gate" if n < 20 else "never"), {"n": range(21)}, **ON_GPU)
    until(lambda: run.refresh().trials[0].status == "running")
    with started.slurm.stopped_controller():
        open_gate()
        until(inside.job_folder(run).attempt_file(20, 1, "log").exists)
        run.cancel()
        assert run.status == "canceled"
    assert run.table()["status"].tolist() == ["complete"] * 20 + ["canceled"]
    assert "canceled" in capsys.readouterr().out
    until(lambda: not started.slurm.queue())


@slow
def test_a_run_on_a_second_cluster_is_seen_and_canceled_there(site):
    started = site("two_clusters", "job_extra_directives = ['-M far']")
    run = expman.run(lambda n: gate(), {"n": range(2)}, pool=2, **ON_GPU)
    until_status(run, "running", "running")
    assert (run.refresh_error, expman.jobs()["running_jobs"].tolist()) == (None, [2])
    run.cancel()
    assert (run.status, started.slurm.queue()) == ("canceled", [])
    open_gate()
    assert run.resume().wait().table()["status"].tolist() == ["complete"] * 2


@slow
@pytest.mark.parametrize("mode", ["REQUEUE", "CANCEL"])
def test_a_preempted_trial_uses_the_grace_time_to_checkpoint(site, mode):
    def train(trial):
        if trial.restore():
            return "went on"
        trial.checkpoint(None)
        print("training")
        gate("never", unless=lambda: trial.should_stop)
        trial.checkpoint(True)

    started = site("grace_time", mode=mode, grace_s=20)
    run = expman.run(train, **ON_GPU)
    until(lambda: run.refresh().trials[0].logs() and started.calls.made("srun"))
    until(lambda: started.slurm.run("squeue", "--steps", "--noheader", "--format=%i").count(".0"))
    started.preempt()
    assert (run.wait().trials[0].output(), len(run.trials[0].attempts)) == ("went on", 2)


@slow
def test_a_run_goes_on_after_a_preemption_that_the_scheduler_has_forgotten(site):
    started = site("preemption_without_accounting", mode="CANCEL")
    run = expman.run(steps, {"n": 0, "seconds": 10}, **ON_GPU)
    until(lambda: run.refresh().trials[0].metrics)
    (victim,) = started.preempt(hold_s=600)
    until(lambda: victim not in started.jobs("all"))
    assert run.refresh().status == "running"
    started.slurm.run("scancel", "--partition=urgent")
    assert run.wait().trials[0].output() == 0


@slow
def test_successors_wait_for_whichever_job_ends_last(site):
    site("no_gres", "successors = 2\nper_job = 1")
    run = expman.run(steps, {"n": 0, "seconds": [5, 60]}, pool=2, walltime="1m", **ON_GPU).wait()
    assert [(t.status, len(t.attempts)) for t in run.trials] == [("complete", 1), ("complete", 2)]
    assert len(run.job_ids) == 4


@slow
def test_a_pool_that_takes_all_of_a_limit_on_submissions_outlasts_its_walltime(site):
    site("submit_limit", jobs=2, epilogue_s=1)
    run = expman.run(steps, {"n": range(2), "seconds": 55}, pool=2, walltime="1m", **ON_GPU).wait()
    assert [(t.status, len(t.attempts)) for t in run.trials] == [("complete", 2)] * 2
