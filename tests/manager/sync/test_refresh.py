import json
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.clusters.schedulers import environment
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.control import dead_runs

from ...support import inside
from ...support.waiting import gate, open_gate, until, until_status


@pytest.fixture
def reads(monkeypatch):
    """The files that are read, each with the number of bytes."""
    seen, real = [], files.read

    def spy(path, *arguments):
        seen.append((path, len(data := real(path, *arguments))))
        return data

    monkeypatch.setattr(files, "read", spy)
    return seen


def unseen_sweep():
    """Return a run that has ended, of which the project has not heard yet."""

    def train(trial, n):
        for step in range(20):
            trial.log(x=step)
        print("a line of output")
        return [n]

    run = expman.run(train, {"n": range(3)}, cluster="local", again=True)
    until(lambda: inside.has_ended_unseen(run))
    return run


def test_a_table_opens_no_finished_trials_files():
    run = unseen_sweep().refresh()
    shutil.rmtree(inside.stored(run).path / "trials")
    shutil.rmtree(inside.job_folder(run).path)
    assert run.table()["x"].tolist() == [19] * 3


def test_a_refresh_reads_only_what_is_new(reads):
    def train(trial, n):
        for step in range(1000):
            trial.log(x=step)
        if n == 20:
            gate("more")
            trial.log(x=1000)
            gate()

    run = expman.run(train, {"n": range(21)}, cluster="local", again=True)
    until(lambda: run.refresh().trials[20].metrics == {"x": 999})
    job = inside.job_folder(run).path
    reads.clear()
    open_gate("more")
    until(lambda: run.refresh().trials[20].metrics == {"x": 1000})
    from_job = [
        (path.relative_to(job).as_posix(), size) for path, size in reads if path.is_relative_to(job)
    ]
    assert {name for name, _ in from_job} == {
        "journal/1/1/events",
        "trials/20/1.metrics",
        "trials/20/1.log",
    }
    assert sum(size for _, size in from_job) == 32


@pytest.mark.parametrize("name", ["journal/1/1/events", "trials/1/1.metrics", "trials/1/1.log"])
@pytest.mark.parametrize("fault", ["late", "short", "hole"])
def test_what_nfs_shows_late_or_with_a_hole_arrives_with_a_later_refresh(name, fault):
    run = unseen_sweep()
    path = inside.job_folder(run).path / name
    data = path.read_bytes()
    third = len(data) // 3
    if fault == "late":
        path.unlink()
    else:
        path.write_bytes(
            data[:third] + (bytes(third) + data[2 * third :] if fault == "hole" else b"")
        )
    run.refresh()
    path.write_bytes(data)
    assert run.refresh().status == "complete"
    assert run.curves()["value"].tolist() == list(range(20)) * 3
    assert [trial.logs() for trial in run.trials] == ["a line of output\n"] * 3
    assert (inside.stored(run).path / name).read_bytes() == data


def test_a_damaged_metrics_file_costs_its_own_points_with_a_warning():
    run = unseen_sweep()
    inside.flip_byte(inside.job_folder(run).attempt_file(1, 1, "metrics"))
    with pytest.warns(UserWarning, match="Some points of train/1 are missing, in trial 1"):
        assert run.refresh().curves().groupby("trial").size().tolist() == [20, 19, 20]


def test_a_damaged_journal_record_costs_no_finished_trial(capsys):
    run = unseen_sweep()
    path = inside.job_folder(run).segment(1, 1)
    inside.flip_byte(path, path.read_bytes().index(b"AttemptEnded"))
    execute(["refresh", "train"], Console(), "expman")
    assert "Part of its journal is damaged" in capsys.readouterr().out
    assert [trial.output() for trial in run.trials] == [[0], [1], [2]]


def test_clean_up_first_mends_a_damaged_copy_in_the_project():
    run = unseen_sweep().refresh()
    inside.flip_byte(inside.stored(run).attempt_file(1, 1, "metrics"))
    run.cleanup(force=True)
    assert len(run.curves()) == 60


def test_any_stored_file_cut_at_any_length_gives_true_data_or_a_message(project):
    run = unseen_sweep()
    run.refresh().download()
    run.cleanup()
    whole = unseen_sweep().refresh()
    folder = inside.stored(run).path
    for path in [Path("expman_runs/.store.json"), *files.walk(folder)]:
        if path.parent.parent.name == "trials" and path.parent.name != "0":
            continue
        data = path.read_bytes()
        for cut in sorted({*range(min(12, len(data))), *range(0, len(data), len(data) // 60 + 1)}):
            files.write(path, data[:cut])
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    again = expman.get("train/1")
                    assert set(again.table()["n"]) == {0, 1, 2}
                    assert (again.curves()["value"] == again.curves()["step"]).all()
                    assert "a line of output\n".startswith(again.trials[0].logs())
                    assert again.trials[0].output() == [0]
                except expman.ExpmanError as error:
                    assert "damaged" in str(error) or "has no output" in str(error), (path, cut)  # noqa: PT017
            execute(["list"], Console(), "expman")
        files.write(path, data)
    assert whole.trials[2].output() == [2]


@pytest.mark.parametrize("name", [".store.json", "train/1/run.json"])
def test_a_store_from_a_newer_format_is_refused_by_name(name):
    unseen_sweep()
    path = Path("expman_runs", name)
    files.write(path, json.dumps({**json.loads(path.read_text()), "format": 99}).encode())
    with pytest.raises(
        expman.ExpmanError, match=rf"{name} is in storage format 99.*Upgrade jupyter-expman"
    ):
        expman.get("train")


def test_a_scheduler_that_cannot_be_reached_ends_nothing(slurm, monkeypatch, tmp_path):
    run = expman.run(lambda: gate(), cluster="slurm")
    until_status(run, "running")
    with monkeypatch.context() as patched:
        patched.setenv("SLURM_CONF", str(tmp_path / "no-slurm.conf"))
        assert run.refresh().status == "running"
        assert "The scheduler could not be asked" in run.refresh_error
    open_gate()
    assert (run.wait().status, run.refresh_error) == ("complete", None)


@pytest.mark.parametrize("name", ["1.metrics", "1.output", "files"])
def test_clean_up_waits_for_what_nfs_has_yet_to_show(name):
    run = expman.run(
        lambda trial: trial.log(x=1) or [trial.save("a.txt", "text").name],
        cluster="local",
        again=True,
    )
    until(lambda: inside.has_ended_unseen(run))
    late = inside.job_folder(run).trial_dir(0) / name
    late.rename("unseen")
    with suppress(expman.ExpmanError):
        run.download()
    with pytest.raises(expman.ExpmanError, match="would lose"):
        run.cleanup()
    Path("unseen").rename(late)
    run.download()
    run.cleanup()
    assert (len(run.curves()), run.trials[0].output(), len(run.trials[0].files())) == (
        1,
        ["a.txt"],
        1,
    )


@pytest.mark.parametrize("asker", ["a colleague", "the owner"])
def test_a_run_is_not_given_up_because_squeue_lists_nothing(slurm, monkeypatch, wrap, asker):
    run = expman.run(lambda: gate(), cluster="slurm")
    until_status(run, "running")
    with monkeypatch.context() as patched:
        wrap("squeue", "exit 0", patched)
        if asker == "a colleague":
            patched.setattr(environment, "user", lambda: "grace")
            patched.setattr(dead_runs, "STALE_HEARTBEAT_S", 0)
        assert run.refresh().status == "running"
        assert (
            "cannot be seen from here" if asker == "a colleague" else "has not recorded its exit"
        ) in run.refresh_error
        with pytest.raises(expman.ExpmanError, match="is still running"):
            run.cleanup()
    run.cancel()


def test_files_that_were_purged_after_they_were_copied_are_no_loss():
    run = unseen_sweep()
    run.download()
    shutil.rmtree(inside.job_folder(run).path / "trials")
    run.cleanup()
    assert (len(run.curves()), run.trials[2].output()) == (60, [2])
