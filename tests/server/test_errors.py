"""What goes wrong in the server or in a widget leaves a trace, and costs no more than it must."""

import jupyter_expman as expman

from ..support.jupyter import Server
from ..support.kernel import started_kernel
from ..support.waiting import until
from ..views import unreadable


def test_tensorboard_serves_the_runs_that_can_be_read_and_the_log_names_the_rest(project, tmp_path):
    def train(trial, x):
        trial.log(loss=x)

    runs = [expman.run(train, {"x": x}) for x in range(4)]
    unreadable.torn_spec(runs[0])
    unreadable.newer_record(runs[2])
    unreadable.newer_spec(runs[3])
    with Server(project, tmp_path / "jupyter") as server:

        def board():
            return server.request("expman/v1/board?experiment=train")[1]

        server.request("expman/v1/tensorboard", {"experiment": "train", "action": "start"})
        until(lambda: board()["status"] != "creating")
        assert (board()["status"], board()["problem"]) == ("running", "")
        shown = until(lambda: server.request(board()["url"][1:] + "data/runs")[1])
        assert [name.split("/")[0] for name in shown] == ["2"]
    log = (tmp_path / "jupyter" / "server.log").read_text()
    assert "jupyter_expman] Could not export train/4. NewerFormatError" in log


def test_a_fault_in_a_widgets_request_is_in_the_kernels_log_with_its_traceback(project, capfd):
    expman.run(lambda: 1, experiment="a")
    with started_kernel(project) as kernel:
        reply = kernel.run(
            """
from pathlib import Path
from jupyter_expman.notebook.widget import RunWidget
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import replies

replies.runs = lambda project: 1 / 0
widget = RunWidget(Project(Path.cwd()).runs())
widget.send = print
widget._on_request(widget, {"id": "7", "name": "runs", "arguments": {}}, [])
"""
        )
    assert "'id': '7', 'error': \"ZeroDivisionError" in reply.printed
    assert "Traceback" not in reply.printed
    assert "Could not answer the view's request 'runs'.\nTraceback" in capfd.readouterr().err
