import shutil
from pathlib import Path

import pytest

import jupyter_expman as expman

from ...support import inside
from ...support.waiting import gate, open_gate, until_status


def sweep(count=3):
    def train(trial, n):
        trial.log(x=n)
        print("trial", n)
        trial.save("plot.png", b"picture")
        trial.save("notes.txt", "text")
        trial.checkpoint(n)
        return {"score": n, "model": [n] * 1000}

    return expman.run(train, {"n": range(count)}, cluster="local", maximize="score").wait()


def test_clean_up_lists_what_would_be_lost_until_all_is_downloaded():
    run = sweep()
    run.best.download()
    run.download(trials=[0], files=["output", "*.png"])
    with pytest.raises(expman.ExpmanError) as caught:
        run.cleanup()
    listed = [line.partition(" (")[0] for line in str(caught.value).splitlines()[1:-1]]
    assert listed == ["  trial 0: notes.txt, checkpoint", "  trial 1: output, 2 files, checkpoint"]
    run.download()
    run.cleanup()
    run.cleanup()
    assert not inside.job_folder(run).path.exists()
    assert run.trials[1].output()["model"][0] == 1
    assert [path.read_text() for path in run.trials[1].files()] == ["text", "picture"]


def test_after_a_forced_clean_up_the_table_curves_and_logs_remain():
    run = sweep()
    run.cleanup(force=True)
    assert run.table()["score"].tolist() == run.curves()["value"].tolist() == [0, 1, 2]
    assert run.trials[2].logs() == "trial 2\n"
    with pytest.raises(
        expman.ExpmanError, match="was not downloaded before the run was cleaned up"
    ):
        run.best.output()


def test_a_discarded_trial_and_a_purely_scalar_output_are_no_loss():
    run = expman.run(
        lambda n: [n] if n else {"score": 1.5, "name": "a"}, {"n": [0, 1]}, cluster="local"
    ).wait()
    run.trials[1].discard()
    run.cleanup()
    assert run.trials[0].output() == {"score": 1.5, "name": "a"}


def test_a_damaged_output_is_never_handed_over_and_costs_only_itself():
    run = sweep()
    inside.flip_byte(inside.job_folder(run).attempt_file(1, 1, "output"))
    for fetch in (run.download, run.trials[1].output):
        with pytest.raises(expman.ExpmanError, match=r"The output of train/1:1 is damaged"):
            fetch()
    assert sorted(path.parent.name for path in inside.stored(run).path.rglob("*.output")) == [
        "0",
        "2",
    ]


def test_a_download_that_was_damaged_later_is_fetched_again_or_refused():
    run = sweep(1)
    run.download()
    copy = inside.stored(run).attempt_file(0, 1, "output")
    inside.flip_byte(copy)
    with pytest.raises(expman.ExpmanError, match="trial 0: output"):
        run.cleanup()
    assert run.best.output()["model"] == [0] * 1000
    run.cleanup()
    inside.flip_byte(copy)
    with pytest.raises(expman.ExpmanError, match="is damaged in the project"):
        run.best.output()


def test_a_live_run_is_neither_cleaned_up_nor_deleted():
    run = expman.run(lambda: gate(), cluster="local")
    until_status(run, "running")
    for remove in (lambda: run.cleanup(force=True), run.delete):
        with pytest.raises(expman.ExpmanError, match="is still running"):
            remove()
    open_gate()
    assert run.wait().trials[0].status == "complete"


def test_a_deleted_runs_id_is_never_used_again():
    run = sweep(1)
    folder = inside.job_folder(run).path
    run.delete()
    assert (expman.runs(), folder.exists()) == ([], False)
    with pytest.raises(expman.ExpmanError, match="train/1 was deleted"):
        run.table()
    assert sweep(1).id == "train/2"


def test_nothing_is_deleted_without_the_marker_or_through_a_link(project):
    (project / "data").mkdir()
    (project / "data" / "precious").touch()
    run = expman.run(
        lambda trial: (trial.dir / "link").symlink_to(Path("data").absolute()), cluster="local"
    ).wait()
    marker = inside.job_folder(run).marker_file
    marker.rename("aside")
    with pytest.raises(expman.ExpmanError, match="lacks this run's marker"):
        run.cleanup(force=True)
    Path("aside").rename(marker)
    run.delete()
    assert (project / "data" / "precious").exists()


@pytest.fixture
def scratch(project, tmp_path):
    (project / "expman.toml").write_text(f"[clusters.local]\nscratch = '{tmp_path}/scratch'")
    return tmp_path / "scratch"


def test_a_copy_of_the_project_can_read_but_not_clean_up_the_originals_job_folder(
    scratch, project, monkeypatch
):
    original = sweep(1)
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    copy = expman.get("train")
    assert copy.best.output()["score"] == 0
    for change in (lambda: copy.cleanup(force=True), copy.trials[0].restart):
        with pytest.raises(expman.ExpmanError, match="This project is a copy"):
            change()
    copy.delete()
    assert len(list(scratch.iterdir())) == 1
    assert original.best.output()["score"] == 0


def test_a_copy_cannot_cancel_the_original_and_cleans_up_only_its_own_folder(project, monkeypatch):
    original = expman.run(lambda: gate() or [1], cluster="local")
    until_status(original, "running")
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    with pytest.raises(expman.ExpmanError, match="This project is a copy"):
        expman.get("lambda").cancel()
    open_gate(project / "gate")
    original.wait()
    expman.get("lambda").wait().cleanup(force=True)
    assert original.trials[0].output() == [1]


def test_a_moved_project_keeps_its_job_folders(scratch, project, monkeypatch):
    sweep(1)
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    run = expman.get("train")
    run.trials[0].restart()
    run.wait().download()
    run.cleanup()
    assert list(scratch.iterdir()) == []
    assert run.best.output()["score"] == 0


def test_a_link_inside_a_trials_folder_still_works_after_clean_up():
    run = expman.run(
        lambda trial: (trial.dir / "last").symlink_to(trial.save("deep/epoch3", "weights"))
    )
    assert not inside.job_folder(run).path.exists()
    run.download(files="last")
    assert [path.read_text() for path in run.trials[0].files()] == ["weights", "weights"]


def test_a_restart_never_overwrites_what_was_downloaded():
    run = expman.run(
        lambda trial: trial.save("model.txt", "bad" if Path("again").exists() else "good").name
    )
    (old,) = run.trials[0].files()
    Path("again").touch()
    run.trials[0].restart()
    (new,) = run.wait().trials[0].files()
    assert (new.read_text(), old.read_text()) == (
        "bad",
        "good",
    )


def test_after_a_cleanup_a_restart_of_one_trial_waits_for_no_other_trials_files():
    run = expman.run(lambda trial, n: trial.save("a.txt", "text").name, {"n": range(2)})
    run.trials[0].restart()
    run.wait().download()
    run.cleanup()
    assert [trial.files()[0].read_text() for trial in run.trials] == ["text"] * 2
