"""An error that the package goes on after leaves a trace."""

import errno
import logging
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.metrics import reader
from jupyter_expman.metrics.writer import MetricsWriter
from jupyter_expman.model import events as ev
from jupyter_expman.store.attempt_summary import summarized
from jupyter_expman.store.layout import Layout

from ..support import inside


def job_logs(run):
    return "".join(path.read_text() for path in inside.job_folder(run).job_logs_dir(1).iterdir())


def test_a_workers_error_goes_to_its_jobs_log_and_not_to_the_trials():
    def train(trial):
        logging.basicConfig(level=logging.DEBUG)
        (trial.dir.parent / "1.exit").mkdir()  # where the worker will write
        for _ in range(3):
            logging.getLogger("jupyter_expman").warning("ours")
        logging.warning("theirs")

    run = expman.run(train, cluster="local").wait()
    assert (run.trials[0].status, run.trials[0].logs()) == ("complete", "WARNING:root:theirs\n")
    assert "Could not write the exit record of trial 0. IsADirectoryError" in job_logs(run)
    assert job_logs(run).count(" ours\n") == 1


def test_in_a_kernel_it_goes_to_pythons_logging(monkeypatch, caplog, capsys):
    Path("a file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("a file").absolute()))
    assert expman.run(lambda: 1, experiment="one").status == "complete"
    assert "Could not note one/1 for `expman jobs`. NotADirectoryError" in caplog.text
    assert "Could not" not in capsys.readouterr().err


@pytest.mark.parametrize("failures", [1, 2])
def test_metrics_that_cannot_be_read_are_tried_again_and_then_named(
    tmp_path, monkeypatch, failures
):
    (folder := Layout(tmp_path)).trial_dir(0).mkdir(parents=True)
    MetricsWriter(folder.attempt_file(0, 1, "metrics"), continues=False).points({"a": 2.0}, None)
    real, errors = reader.read_history, [OSError(errno.EIO, "Input/output error")] * failures

    def read_history(*arguments):
        if errors:
            raise errors.pop()
        return real(*arguments)

    monkeypatch.setattr(reader, "read_history", read_history)
    end = summarized(folder, ev.AttemptEnded(trial=0, attempt=1, status="complete"), 0)
    if failures == 1:
        assert (end.metrics, end.warnings) == ({"a": [2, 2, 2]}, [])
    else:
        assert "could not be read: Input/output error" in end.warnings[0]
