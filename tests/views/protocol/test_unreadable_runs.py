import json

import pytest

import jupyter_expman as expman
from jupyter_expman.notebook.widget import RunWidget
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ...support.waiting import gate, open_gate, until, until_status
from .. import unreadable


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (unreadable.newer_spec, "Upgrade jupyter-expman"),
        (unreadable.newer_record, "Upgrade jupyter-expman"),
        (unreadable.torn_spec, "damaged"),
        (unreadable.spec_is_a_folder, "damaged"),
    ],
)
def test_it_is_shown_with_its_message_and_costs_no_other_run(project, spoil, words):
    def train(x):
        gate(unless=lambda: x < 2)
        return {"loss": x}

    def ask(name, **arguments):
        return json.loads(json.dumps(routes.answer(Project(project), name, arguments)))

    good = expman.run(train, {"x": [1, 2]}, cluster="local", minimize="loss", output_path="out")
    until_status(good, "complete", "running")
    spoil(expman.run(train, {"x": 0}, cluster="local", minimize="loss").wait())

    (experiment,) = ask("runs")["experiments"]
    assert (experiment["best"], experiment["output_path"]) == ("loss 1 (train/1:0)", "out")
    assert experiment["runs"][0]["status"] == "running"
    assert words in experiment["runs"][1]["unreadable"]

    open_gate()
    until(lambda: ask("refresh") or ask("run", run=good.id)["status"] == "complete")

    jobs = {held["run"]: held for held in ask("jobs")["jobs"]}
    assert jobs["train/1"]["status"] == "complete"
    if "Upgrade" in words:
        assert (jobs["train/2"]["status"], words in jobs["train/2"]["problem"]) == (
            "unreadable",
            True,
        )

    widget = RunWidget(Project(project).runs()[::-1])
    assert widget.uid == experiment["runs"][0]["uid"]
    for form in ("text/plain", "text/html"):
        assert words in widget.bundle()[form]
        assert "train/1 is complete" in widget.bundle()[form]
