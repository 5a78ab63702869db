"""`evaluate` on a run that has not ended."""

from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers.base import JobState
from jupyter_expman.manager import guards
from jupyter_expman.store import needs

from ...support import inside
from ...support.commands import shell, write
from ...support.waiting import gate, open_gate, until, until_status


@pytest.fixture
def train():
    def train(trial, n):
        gate(f"gate{trial.number}")
        bonus = 100 * Path("again").exists()
        trial.save("n.txt", str(n + bonus))
        return {"acc": n, "weights": [object, n + bonus]}

    return train


@pytest.fixture
def scores():
    def scores(t):
        assert t.output()["weights"][1] == int(t.files()[0].read_text())
        Path(f"scored-{t.number}").touch()
        return {"test": t.output()["weights"][1] + t.params["n"] + t.metrics["acc"]}

    return scores


def launch_of(run):
    return inside.stored(run).snapshot().state.launch


def needed(run):
    folder = guards.folder_of(inside.stored(run), launch_of(run))
    return needs.needed(folder, {trial.number: 1 for trial in run.trials})


def test_each_result_is_scored_as_it_comes_with_no_refresh_and_no_idle_job(
    train, scores, cluster, capsys
):
    def holds_no_job():
        states = [job.state for job in guards.listed_jobs(launch_of(scoring)) if job.live]
        return states and {*states} == {JobState.PENDING}

    run = expman.run(train, {"n": [1, 2]}, cluster=cluster).evaluate(scores).evaluate(scores)
    (scoring,) = expman.runs("train.evaluate")
    assert "train.evaluate/1 is already evaluating each trial" in capsys.readouterr().out
    assert needed(run) == {0, 1}
    if cluster != "local":
        assert holds_no_job()
        assert "It starts when train/1 has more to score" in scoring.refresh().reason
    open_gate("gate0")
    if cluster != "pbs":
        until(Path("scored-0").exists)
        until(lambda: needed(run) == {1})
        assert run.refresh().table()["test"].fillna(0).tolist() == [3, 0]
    if cluster == "slurm":
        until(holds_no_job)
    Path("again").touch()
    run.extend({"n": [3]}).trials[0].restart()
    for name in ("gate1", "gate2"):
        open_gate(name)
    assert run.wait().table()["test"].tolist() == [103, 106, 109]
    assert (scoring.status, scoring.reason, needed(run)) == ("complete", None, set())
    until(lambda: not guards.live_jobs(launch_of(scoring)))


def test_a_run_that_dies_gets_its_last_scores_and_after_a_resume_only_the_rest(train, scores):
    open_gate("gate0")
    run = expman.run(train, {"n": [1, 2]}, cluster="local")
    until_status(run, "complete", "running")
    run.evaluate(scores)
    guards.end_jobs(launch_of(run))
    scoring = expman.get("train.evaluate").wait()
    assert "train/1 ended before all its trials had" in scoring.reason
    assert run.refresh().table()["test"].fillna(0).tolist() == [3, 0]
    run.resume().evaluate(scores)
    open_gate("gate1")
    assert run.wait().table()["test"].tolist() == [3, 6]
    assert expman.get("train.evaluate/2").table()["of_trial"].tolist() == [1]


def test_a_search_is_scored_from_the_shell_and_a_name_that_turns_out_taken_counts_for_nothing(
    train,
):
    write(
        {
            "live_scores.py": "def test(t): return 2 * t.params['n']\n"
            "def clash(t): return {'acc': -1}\n"
            "def late(t):\n"
            "    from pathlib import Path\n"
            "    while not Path('late').exists(): __import__('time').sleep(0.05)\n"
            "    return {'test': -1}"
        }
    )
    space = {"n": expman.uniform(1, 2)}
    run = expman.run(train, space, strategy="random", max_trials=2, max_time="1h", cluster="local")
    for name in ("test", "late", "clash"):
        shell(f"evaluate train live_scores.py:{name}")
    open_gate("gate0")
    assert "The table has acc already" in expman.get("train.evaluate/3").wait().trials[0].reason
    open_gate("gate1")
    expman.get("train.evaluate/1").wait()
    with pytest.raises(expman.ExpmanError, match="train.evaluate/2 is still evaluating"):
        run.cleanup()
    open_gate("late")
    table = run.wait().table()
    assert table["acc"].tolist() == table["n"].tolist() == (table["test"] / 2).tolist()


def test_canceling_the_run_or_its_evaluation_leaves_no_job_and_no_claim(train, scores, slurm):
    run = expman.run(train, {"n": [1]}, cluster="slurm").evaluate(scores)
    expman.get("train.evaluate/1").cancel()
    assert needed(run) == set()
    run.evaluate(scores).cancel()
    scoring = expman.get("train.evaluate/2").wait()
    assert (scoring.status, len(scoring.trials), len(scoring.table())) == ("complete", 0, 0)
    run.resume().evaluate(scores).cancel()
    run.delete()
    last = expman.get("train.evaluate/3").wait()
    until(lambda: not guards.live_jobs(launch_of(last)))


def test_a_cluster_that_cannot_wait_for_the_run_scores_what_has_finished_and_says_so(
    train, scores, slurm, capsys
):
    run = expman.run(train, {"n": [1, 2]}, cluster="local")
    with pytest.raises(expman.ExpmanError, match="Only jobs beside those of train/1"):
        run.evaluate(scores, cluster="slurm")
    open_gate("gate0")
    until_status(run, "complete", "running")
    run.evaluate(scores, cluster="slurm")
    assert "again when it has ended" in capsys.readouterr().out
    expman.get("train.evaluate").wait()
    assert run.table()["test"].fillna(0).tolist() == [3, 0]
    run.cancel()
