import shutil
from pathlib import Path

import pytest

import jupyter_expman as expman

from ...support import inside
from ...support.waiting import gate, open_gate, until, until_status


def test_a_corrected_function_reruns_only_the_trials_that_hit_the_bug(cluster):
    def train(trial, n):
        assert n < 20, "a bug"
        return {"seed": trial.seed, "made_by": "first"}

    def corrected(trial, n):
        return {"seed": trial.seed, "made_by": "second"}

    run = expman.run(train, {"n": range(50)}, cluster=cluster, pool=2, seed=1).wait()
    assert run.table()["status"].tolist() == ["complete"] * 20 + ["error"] * 30
    assert "version" not in run.table()
    table = run.resume(corrected).wait().table()
    assert table["status"].tolist() == ["complete"] * 50
    assert table["made_by"].tolist() == ["first"] * 20 + ["second"] * 30
    assert table["version"].tolist() == [len(t.attempts) for t in run.trials] == [1] * 20 + [2] * 30
    assert (
        table["seed"].tolist()
        == expman.run(corrected, {"n": range(50)}, seed=1).table()["seed"].tolist()
    )
    assert "def corrected" in run.source


def test_a_resume_after_clean_up_goes_on_from_the_downloaded_checkpoint():
    def train(trial):
        done = trial.restore() or 0
        for epoch in range(done, 6):
            if epoch == 3 and not Path("mended").exists():
                trial.save("notes.txt", "from before")
                raise RuntimeError
            trial.log(epoch=epoch, began_at=done)
            trial.checkpoint(epoch + 1)
        return {"notes": (trial.dir / "notes.txt").read_text()}

    run = expman.run(train)
    assert not inside.job_folder(run).path.exists()
    Path("mended").touch()
    run.resume()
    assert run.curves("epoch")["value"].tolist() == [0, 1, 2, 3, 4, 5]
    assert run.curves("began_at")["value"].tolist() == [0, 0, 0, 3, 3, 3]
    assert run.trials[0].output() == {"notes": "from before"}
    assert list(Path("expman_runs/.jobs").iterdir()) == []


def test_a_resume_takes_new_resources_and_keeps_the_other_options(slurm):
    def train():
        import os

        assert os.environ["SLURM_MEM_PER_NODE"] == "32768"
        return os.environ["SLURM_CPUS_PER_TASK"]

    run = expman.run(train, cluster="slurm", memory="1GB", cores=2).wait()
    assert run.trials[0].status == "error"
    assert run.resume(memory="32GB").wait().trials[0].output() == "2"


def test_a_resume_that_cannot_work_changes_nothing():
    run = expman.run(lambda x: 1 / x, {"x": [0]})
    for arguments, message in [
        ({"function": lambda y: y}, "no parameter 'x'"),
        ({"cluster": "nowhere"}, "no cluster"),
    ]:
        with pytest.raises(expman.ExpmanError, match=message):
            run.resume(**arguments)
    assert (run.status, run.trials[0].reason) == ("complete", "ZeroDivisionError: division by zero")


def test_a_live_run_is_not_resumed_and_a_finished_one_is_left_alone(capsys):
    run = expman.run(lambda: gate(), cluster="local")
    with pytest.raises(expman.ExpmanError, match="Wait for it to end, or cancel it"):
        run.resume()
    open_gate()
    run.wait().resume()
    assert "nothing to resume" in capsys.readouterr().out
    assert len(run.trials[0].attempts) == 1


def test_a_purged_job_folder_costs_only_what_was_not_brought_home():
    def train(trial, n):
        trial.log(x=n)
        if n == 2:
            gate()
        return [n]

    run = expman.run(train, {"n": range(3)}, cluster="local")
    until_status(run, "complete", "complete", "running")
    run.trials[0].download()
    until(
        lambda: (
            shutil.rmtree(inside.job_folder(run).path, ignore_errors=True)
            or not inside.job_folder(run).path.exists()
        )
    )
    assert run.wait().status == "error"
    assert "is gone. The scratch space may have been purged" in run.reason
    until(lambda: not inside.processes_under(Path.cwd()))
    assert run.trials[0].output() == [0]
    with pytest.raises(expman.ExpmanError, match="is not in the job folder.*Restart the trial"):
        run.trials[1].output()
    open_gate()
    assert run.resume().wait().trials[2].output() == [2]
    assert run.curves()["value"].tolist() == [0, 1, 2]


def test_a_resume_in_a_sequential_mode_forgets_the_pool():
    run = expman.run(lambda: Path("mended").read_text(), pool=2)
    Path("mended").write_text("yes")
    assert run.resume(mode="batch-sequential").wait("2m").trials[0].output() == "yes"
