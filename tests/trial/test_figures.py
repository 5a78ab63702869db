"""Figures and texts with a step: how they are kept, joined over attempts, and copied."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jupyter_expman as expman
from jupyter_expman.link.messages import Start
from jupyter_expman.metrics.reader import read_history
from jupyter_expman.metrics.writer import MetricsWriter
from jupyter_expman.model import events as ev
from jupyter_expman.model.trial_state import AttemptState, TrialState
from jupyter_expman.store import figures as stored_figures
from jupyter_expman.store.job_folder import JobFolder
from jupyter_expman.store.project import Project
from jupyter_expman.trial import figures, showing
from jupyter_expman.trial.stop_flags import Flags
from jupyter_expman.trial.trial import RunContext, Trial
from jupyter_expman.views.protocol import routes
from jupyter_expman.views.report.formats import MIME_TYPE

from ..support.commands import shell, shown
from ..support.inside import flip_byte, job_folder, stored
from ..support.waiting import gate, open_gate, until


class Attempts:
    """One trial's attempts, with no job."""

    def __init__(self):
        self.folder, self.count = JobFolder(Path("job").absolute()), 0
        self.folder.trial_dir(0).mkdir(parents=True)

    def next(self, *, continues=False):
        self.count += 1
        path = self.folder.attempt_file(0, self.count, "metrics")
        (writer := MetricsWriter(path, continues=continues)).sync()
        order = Start(0, self.count, 0, None)
        return Trial(self.folder, order, {}, Flags(), writer, [], RunContext())

    def texts(self):
        starts = [
            ev.AttemptStarted(trial=0, attempt=n + 1, version=1, job_id="", host="")
            for n in range(self.count)
        ]
        state = TrialState(attempts=tuple(AttemptState(start, None) for start in starts))
        found = stored_figures.listed(self.folder, 0, state)
        return [(name, step, (self.folder.path / file).read_text()) for name, step, file in found]


def test_a_resumed_attempt_counts_on_and_replaces_only_what_came_after_the_checkpoint():
    first = (attempts := Attempts()).next()
    first.text("t", "a")
    first.text("once", "early", step=7)
    first.checkpoint(1)
    first.text("t", "lost")
    first.text("t", "lost too")
    second = attempts.next(continues=True)
    second.text("t", "before the restore")
    second.restore()
    for text in "bc":
        second.text("t", text)
    assert attempts.texts() == [("once", 7, "early"), ("t", 0, "a"), ("t", 1, "b"), ("t", 2, "c")]
    assert read_history(attempts.folder, 0, 2).series == {}


def test_a_librarys_checkpoint_keeps_the_steps_between_a_repeated_first_one_and_the_new_ones():
    first = (attempts := Attempts()).next()
    (first.checkpoint_dir / "last").touch()
    for step in (0, 1, 2, 9):
        first.text("t", f"first {step}", step)
    first.text("counted", "a")
    second = attempts.next(continues=True)
    assert second.checkpoint_dir
    for step in (0, 2, 3):
        second.text("t", f"second {step}", step)
    second.text("counted", "b")
    assert [text for *_, text in attempts.texts()] == [
        *"ab",
        *("second 0", "first 1", "second 2", "second 3"),
    ]


def test_an_attempt_that_starts_over_shows_nothing_of_the_one_before():
    (attempts := Attempts()).next().text("old", "half-trained", 5)
    attempts.next().text("new", "", 1)
    assert attempts.texts() == [("new", 1, "")]


def test_a_tracked_training_keeps_each_step_in_order_and_the_last_without_one(capsys):
    with expman.track("t") as trial:
        for step in (10, np.int64(2), 2.0):
            trial.figure("a/10", np.full((2, 2), int(step), np.uint8), step=step)
            trial.figure("a/9", np.full((2, 2), int(step), np.uint8))
            trial.text("../[é]", "same\n<b>", step)
        trial.log(loss=1)
    trial.text("late", "after the end")
    result = expman.get("t").trials[0]
    assert shown(result) == {
        "../[é]": {2: "same\n<b>", 10: "same\n<b>"},
        "a/9": {None: 2},
        "a/10": {2: 2, 10: 10},
    }
    table = result.figures()
    assert list(table) == ["name", "step", "path"]
    assert (table.name[2], table.path.nunique(), result.metrics) == ("a/9", 4, {"loss": 1})
    assert (len(result.figures("a/*")), len(result.figures("../[é]"))) == (3, 2)
    with pytest.raises(expman.ExpmanError, match="no figure or text named 'b'.*'a/10'"):
        result.figures("b")
    capsys.readouterr()
    shell("figures t --name a/10")
    assert capsys.readouterr().out.split()[-3:-1] == ["a/10", "10"]
    shell("figures t/1:0 --json")
    told = json.loads(capsys.readouterr().out)["figures"]
    assert told[2] == {"name": "a/9", "step": None, "path": str(table.path[2])}


def test_a_mistake_is_named(monkeypatch):
    trial = Attempts().next()
    monkeypatch.setattr(showing, "MAX_NAMES", 1)
    trial.text("one", "")
    for call, words in [
        (lambda: trial.text("a", ["x"]), "takes a string, not a list"),
        (lambda: trial.text("", "x"), "trial.text takes a short name"),
        (lambda: trial.figure(np.eye(2), "a"), "trial.figure takes a short name"),
        (lambda: trial.figure("a", np.eye(2), step=0.5), "step must be a whole number"),
        (lambda: trial.figure("a", np.zeros((2, 5, 5, 5)), 1), r"shape \(2, 5, 5, 5\)"),
        (lambda: trial.text("a", "x" * (11 << 20)), "at most 10 MB"),
        (lambda: trial.text("two", ""), "Pass them as the step"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            call()


@pytest.mark.parametrize(
    ("given", "size"),
    [
        (np.zeros((3, 7)), (7, 3)),
        (np.zeros((3, 6, 7)), (7, 6)),
        (np.zeros((6, 7, 1)), (7, 6)),
        (np.zeros((5, 1, 6, 7)), (25, 14)),
        (np.zeros((5, 6, 7, 3)), (25, 14)),
        (np.zeros((5, 6, 7)), (25, 14)),
        ([np.zeros((6, 7)), Image.new("RGBA", (2, 2))], (16, 6)),
    ],
)
def test_a_batch_of_images_becomes_a_grid(given, size):
    assert Image.open(io.BytesIO(figures.encode(given)[1])).size == size


def test_a_secret_in_a_text_is_in_no_report_and_no_archive(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", secret := "s3cr3tV4lu3Xq9zK2m")
    with expman.track("t") as trial:
        trial.text("said", f"<i>with</i> {secret}", 3)
        trial.text("cut", "x " * 745 + secret)
    run = expman.get("t")
    for keep in (False, True):
        saved = json.dumps(run.report(keep_figures=keep)._repr_mimebundle_())
        assert secret[:8] not in saved
        assert "&lt;i&gt;with&lt;/i&gt;" in saved
    run.export("t.zip")
    with zipfile.ZipFile("t.zip") as archive:
        assert not any(secret.encode() in archive.read(name) for name in archive.namelist())
    shell("import t.zip")
    assert shown(expman.get("t/2").trials[0])["said"] == {3: "<i>with</i> " + "*" * len(secret)}


def test_the_view_gets_only_files_of_figures():
    with expman.track("t") as trial:
        trial.text("said", "words")
    project, path = Project.find(), expman.get("t").trials[0].figures().path[0]
    with pytest.raises(expman.ExpmanError, match="no reply"):
        routes.answer(project, "contents", {"run": "t/1", "keys": ["run.json"]})
    (series,) = routes.answer(project, "figures", {"run": "t/1", "trials": [0]})["figures"]
    path.rename("elsewhere")
    path.symlink_to(Path("elsewhere").absolute())
    reply = routes.answer(project, "contents", {"run": "t/1", "keys": series["keys"]})
    assert list(reply["contents"][series["keys"][0]]) == ["problem"]


def test_only_what_is_looked_at_is_copied_until_a_cleanup_keeps_the_rest(capsys):
    def train(trial, n):
        is_first = trial._order.attempt == 1
        for step in range(trial.restore() or 0, 6):
            trial.figure("samples", np.full((4, 4), 10 * n + step, np.uint8), step=step)
            trial.text("said", f"{'first' if is_first else 'later'} {step}")
            if (n, step, is_first) == (0, 3, True):
                gate()
                raise ValueError("to be resumed")
            trial.checkpoint(step + 1)
        return {"score": n}

    def ask(name, **arguments):
        return routes.answer(Project.find(), name, {"run": run.id, **arguments})

    def copied():
        return sorted(path.parts[-3] for path in stored(run).path.glob("trials/*/*.steps/*"))

    def steps_so_far():
        run.refresh()
        return [series["steps"] for series in ask("figures", trials=[0])["figures"]]

    run = expman.run(train, {"n": range(5)}, cluster="local", maximize="score")
    until(lambda: steps_so_far() == [[0, 1, 2, 3]] * 2)
    assert [bool(row.get("has_figures")) for row in ask("run")["trials"]] == [True, *[False] * 4]
    keys = [series["keys"][1] for series in ask("figures", trials=[0])["figures"]]
    assert copied() == []
    assert ask("contents", keys=keys)["contents"][keys[0]] == {"text": "first 1"}
    assert copied() == ["0", "0"]

    open_gate()
    run.wait().resume()
    run.wait().trials[1].restart()
    run.wait()
    assert copied() == ["0", "0"]
    (part,) = json.loads(run.report()._repr_mimebundle_()[MIME_TYPE]["data"])["runs"]
    assert [(one["name"], one["trial"], one["step"]) for one in part["figures"]] == [
        (name, trial, 5) for name in ("said", "samples") for trial in (4, 3, 2)
    ]
    assert copied() == sorted("0234" * 2)
    assert shown(run.trials[0]) == {
        "said": {step: f"{'first' if step < 3 else 'later'} {step}" for step in range(6)},
        "samples": {step: step for step in range(6)},
    }

    key = ask("figures", trials=[2])["figures"][1]["keys"][0]
    flip_byte(job_folder(run).path / key)
    with pytest.raises(expman.ExpmanError, match="1 of the figures and texts of train/1:2"):
        run.download([2, 0])
    assert run.trials[2].figures().path.isna().sum() == 1
    assert "Warning" in capsys.readouterr().err
    with pytest.raises(expman.ExpmanError, match="trial 2: figures or texts that cannot be seen"):
        run.download(files=["*"]) or run.cleanup()
    flip_byte(job_folder(run).path / key)
    run.cleanup()
    assert not job_folder(run).exists()
    assert shown(run.trials[1])["said"] == {step: f"later {step}" for step in range(6)}
    assert shown(run.trials[3])["samples"] == {step: 30 + step for step in range(6)}


def test_tensorflows_images_and_texts_are_read_from_its_event_file():
    from tensorboard.compat.proto import event_pb2
    from tensorboard.plugins.image import metadata
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    images = text_pb(
        "seen", [b"2", b"2", *(figures.encode(np.full((2, 2), n, np.uint8))[1] for n in (7, 8))]
    )
    images.value[0].metadata.CopyFrom(metadata.create_summary_metadata("", ""))
    with expman.track("t") as trial:
        (trial.dir / "val").mkdir()
        with (trial.dir / "val/events.out.tfevents.1.host.2.0.v2").open("wb") as file:
            for step, summary in [(3, images), (4, text_pb("said", ["a", "é"]))]:
                event = event_pb2.Event(step=step, summary=summary)
                RecordWriter(file).write(event.SerializeToString())
    result = expman.get("t").trials[0]
    assert (shown(result), result.metrics) == (
        {"said/val": {4: "a\né"}, "seen/0/val": {3: 7}, "seen/1/val": {3: 8}},
        {},
    )
