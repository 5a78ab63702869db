"""`keep_best`, as a run goes and in a cleanup."""

import json
import zipfile
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.views.protocol import replies, trial_details

from ...support import inside
from ...support.commands import curve, shell
from ...support.waiting import gate, open_gate, until, until_status


@pytest.fixture
def train():
    def train(trial, acc, seed=0, epochs=1):
        gate(f"gate{trial.number}", unless=lambda: not Path(f"hold{trial.number}").exists())
        for epoch in range(trial.restore() or 0, epochs):
            trial.log(acc=acc + seed / 10 + epoch, size=acc)
            trial.checkpoint(epoch + 1)
        print("trained")
        trial.save("weights.txt", str(acc))
        (trial.checkpoint_dir / "more").write_text("state")
        Path("out.txt").write_text(str(acc))
        return {"model": [acc]}

    return train


def holders(folder):
    """Return the trials of which a folder has an output, a file or a checkpoint."""
    patterns = "*.output", "files/**/*.txt", "checkpoint-*", "restart-*"
    found = (path for pattern in patterns for path in folder.path.glob(f"trials/*/{pattern}"))
    return sorted({int(path.relative_to(folder.trials_dir).parts[0]) for path in found})


def test_as_a_run_goes_only_the_best_keep_their_files_and_nothing_passes_for_whole(
    train, cluster, capsys
):
    Path("hold1").touch()
    Path("hold4").touch()
    run = expman.run(train, {"acc": [1, 5, 2, 4, 9]}, maximize="acc", keep_best=2, cluster=cluster)
    until_status(run, "complete", "running", "queued", "queued", "queued")
    run.download(0)
    open_gate("gate1")
    folder = inside.job_folder(run)
    until(lambda: holders(folder) == [1, 3] and run.refresh().trials[4].status == "running")
    open_gate("gate4")
    assert holders(inside.job_folder(run.wait())) == [1, 4]

    assert run.table()["metric:acc"].tolist() == [1, 5, 2, 4, 9]
    gone = run.trials[3]
    assert (curve(gone, "acc"), gone.logs()) == ([(0, 4)], "trained\n")
    for ask in (gone.output, gone.model, gone.files, gone.download):
        with pytest.raises(expman.ExpmanError, match="keep_best=2 has deleted"):
            ask()
    assert run.trials[0].model() == [1]  # which was downloaded in time
    assert trial_details.trial(inside.stored(run), 3)["thinned_by"] == 2

    capsys.readouterr()
    run.download()
    assert "outputs and files of 2 trials" in capsys.readouterr().out
    shell(f"show {run.id} --json")
    told = json.loads(capsys.readouterr().out)["run"]
    assert [trial["thinned"] for trial in told["trials"]] == [True, False, True, True, False]
    states = [row["download"] for row in replies.run_table(inside.stored(run))["trials"]]
    assert states == ["done", "done", "gone", "gone", "done"]
    run.cleanup()
    assert (holders(inside.stored(run)), run.best.model()) == ([0, 1, 4], [9])


def test_a_cleanup_keeps_whole_settings_and_the_other_features_know_what_is_gone(train, capsys):
    space = {"acc": [1, 3, 2], "seed": [0, 1]}
    run = expman.run(train, space, cluster="local", output_path="big").wait()
    with pytest.raises(expman.ExpmanError, match="needs an objective"):
        run.cleanup(keep_best=1)
    with pytest.raises(expman.ExpmanError, match="keep_best=0 is wrong"):
        run.rank(maximize="acc").cleanup(keep_best=0)
    run.download([0, 4])
    shell(f"cleanup {run.id} --keep-best 2")
    assert "4 trials: 2, 3, 4, 5. Those of 2 others are deleted" in capsys.readouterr().out
    assert holders(kept := inside.stored(run).kept) == [2, 3, 4, 5]
    run.cleanup(keep_best=1)
    assert holders(kept) == [2, 3]
    assert not inside.job_folder(run).exists()

    run.evaluate(lambda t: {"test": t.model()[0]})
    assert "4 trials whose files keep_best has deleted" in capsys.readouterr().out
    assert run.table()["test"].dropna().to_dict() == {2: 3, 3: 3}
    assert not any(trial.warnings for trial in run.trials)
    with pytest.raises(expman.ExpmanError, match="keep_best has deleted its checkpoint"):
        run.extend([{"acc": 1, "epochs": 2}], from_checkpoint=True)

    shell(f"export {run.id} --to run.zip")
    assert "keep_best" in "".join(capsys.readouterr())
    outputs = [name for name in zipfile.ZipFile("run.zip").namelist() if name.endswith(".output")]
    assert outputs == ["trials/2/1.output", "trials/3/1.output"]
    shell("import run.zip")
    with pytest.raises(expman.ExpmanError, match="keep_best=2 has deleted"):
        expman.get("train").trials[0].model()

    # Under another objective, the only models that are left are not given up for ones that are gone.
    run.rank(minimize="size").cleanup(keep_best=1)
    assert "Restart the trial" in capsys.readouterr().out
    assert holders(kept) == [2, 3]
    run.trials[0].restart()
    assert run.wait().trials[0].model() == [1]


def test_a_queued_evaluation_and_a_queued_child_get_what_they_need(train):
    def scored(t):
        gate("scoring")
        return {"test": t.model()[0]}

    for number in (0, 3):
        Path(f"hold{number}").touch()
    run = expman.run(train, {"acc": [1, 2, 3, 4]}, maximize="acc", keep_best=1, cluster="local")
    run.evaluate(scored)
    run.extend({"epochs": [3]}, top=2, from_checkpoint=True)
    open_gate("gate0")
    until_status(run, "complete", "complete", "complete", "running")
    folder = inside.job_folder(run)
    assert holders(folder) == [0, 1, 2]
    with pytest.raises(expman.ExpmanError, match="still running"):
        run.cleanup(keep_best=1)
    open_gate("scoring")
    until(lambda: holders(folder) == [1, 2])
    open_gate("gate3")
    table = run.wait().table()
    assert (table["metric:acc"].tolist(), table["test"].tolist()) == (
        [1, 2, 3, 4, 6, 5],
        [1, 2, 3, 4, 4, 3],
    )
    run.cleanup(keep_best=1)
    assert holders(inside.stored(run)) == [4]
    assert curve(run.best, "acc") == [(0, 4), (1, 5), (2, 6)]


def test_it_is_refused_without_an_objective_and_where_the_best_are_lost(train):
    with pytest.raises(expman.ExpmanError, match="needs an objective"):
        expman.run(train, {"acc": [1]}, keep_best=1)
    run = expman.run(train, {"acc": [1, 2]}, maximize="acc", cluster="local").wait()
    run.download(0)
    run.cleanup(force=True)
    with pytest.raises(expman.ExpmanError, match="Nothing was deleted"):
        run.cleanup(keep_best=1)
    assert run.trials[0].model() == [1]
