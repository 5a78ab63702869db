"""Real replies have exactly the types from which the view's are generated."""

import json
import math

import pytest
from pydantic import ConfigDict, TypeAdapter, ValidationError

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import SCHEDULERS
from jupyter_expman.clusters.schedulers.slurm import Slurm
from jupyter_expman.notebook.live import Live
from jupyter_expman.notebook.widget import RunWidget
from jupyter_expman.server.tensorboards import Boards
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import reply_types, routes
from jupyter_expman.views.report.formats import MIME_TYPE

from ...support.inside import stored
from ...support.waiting import gate, until, until_status


def validated(hint, reply):
    # Only in a list does a TypedDict take a configuration, which then holds for all inside it.
    adapter = TypeAdapter(list[hint], config=ConfigDict(strict=True, extra="forbid"))
    text = json.dumps([reply], allow_nan=False)
    adapter.validate_json(text)
    return json.loads(text)[0]


@pytest.fixture
def ask(project):
    boards = Boards("/boards", 1)

    def ask(name, /, **arguments):
        ask.unasked.discard(name)
        reply = routes.answer(Project(project), name, arguments, boards.act)
        return validated(routes.ROUTES[name].reply, reply)

    ask.unasked = set(routes.ROUTES)
    return ask


@pytest.mark.parametrize("stage", [{"name": "a", "problem": None, "more": 1}, {"name": "a"}])
def test_the_check_refuses_a_field_too_many_or_too_few_at_any_depth(stage):
    with pytest.raises(ValidationError, match=r"stages\.0\.(more|problem)"):
        validated(
            reply_types.Check, {"stages": [stage], "note": "", "running": True, "given_up": False}
        )


def test_every_route_replies_with_its_type(ask, project, monkeypatch):
    def train(trial, lr, seed=0, tag=None):
        import plotly.graph_objects as go

        for step in range(1000):
            trial.log(loss=math.inf if step == 500 else lr + seed + 1 / (step + 1))
        if (lr, seed) == (2, 1):
            raise ValueError("a failed seed")
        if seed == 0:
            trial.figure("bars", go.Figure(go.Bar(y=[1, 2])))
        return {"odd": math.nan, "big": 2**60, "word": "a", "model": [lr]}

    def waiting(trial, x):
        trial.log(loss=x)
        gate(unless=lambda: trial.should_stop)

    grid = {"lr": [1, 2, 3, 4], "seed": [0, 1], "tag": None}
    seeds = expman.run(train, grid, cluster="local", pool=2, minimize="loss:min").wait()
    space = {"lr": expman.uniform(0, 1), "seed": 2}
    search = expman.run(train, space, cluster="local", max_trials=3, minimize="loss").wait()

    ask("download", run=seeds.id)
    ask("note", run=seeds.id, trial=0, text="a note")
    ask("annotate", run=seeds.id, text="a note")
    ask("usage", run=seeds.id)
    ask("used", run=seeds.id, trials=[0, 3])
    ask("rank", run=search.id, minimize="loss", maximize="big")
    assert ask("run", run=search.id)["front"]["best"]
    for run in (seeds.id, search.id):
        assert ask("run", run=run)["search"]["points"]
        for name in ("details", "form", "csv"):
            ask(name, run=run)
    table = ask("run", run=seeds.id)
    assert {"number": "NaN"} in table["trials"][0]["values"]
    assert table["seeds"]["groups"][1]["counted"] == 1
    assert ask("curves", run=seeds.id, trials=[0, 3])["curves"][0]["broken"]
    assert ask("curves", run=seeds.id, trials=[0, 3], grouped=True)["curves"][0]["band"]
    assert ask("trial", run=seeds.id, trial=0)["figures"]
    (bars,) = ask("figures", run=seeds.id, trials=[0])["figures"]
    assert "plotly" in ask("contents", run=seeds.id, keys=bars["keys"])["contents"][bars["keys"][0]]
    assert "a failed seed" in ask("trial", run=seeds.id, trial=3)["error"]
    ask("file", run=seeds.id, trial=0, name="output")
    ask("code", run=seeds.id, trial=0, what="model")

    live = expman.run(waiting, {"x": [1, 2, 3]}, cluster="local", max_time="1h")
    until_status(live, "running", "queued", "queued")
    assert ask("run", run=live.id)["time_limit"]
    assert ask("trial", run=live.id, trial=0)["attempts"][0]["status"] is None
    assert len(ask("jobs")["jobs"]) == 3
    assert ask("follow", run=live.id, trial=0)["status"] == "running"
    ask("scale", run=live.id, pool=1)
    assert ask("runs")["experiments"][0]["best"]
    everything = [seeds.id, search.id, live.id]
    assert ask("diff", runs=everything)["sources"]
    assert ask("order", runs=everything)["trials"]
    assert ask("saved", runs=everything)["bundle"]["text/plain"]
    ask("report", runs=[live.id], html=True)
    packed = ask("report", runs=everything)["bundle"][MIME_TYPE]
    assert validated(reply_types.Report, json.loads(packed["data"]))["runs"][0]["bands"]

    sent = []
    monkeypatch.setattr(RunWidget, "send", lambda _, message: sent.append(message))
    for run in (seeds, live):
        Live(stored(run)).update(stored(run).snapshot())
    updates = [validated(reply_types.Update, m["update"]) for m in sent if "update" in m]
    assert [bool(update["bands"]) for update in updates] == [True, False]

    ask("refresh")
    for name in ("cancel", "restart"):
        ask(name, run=live.id, trial=2)
    ask("cancel", run=live.id, trial=1)
    ask("discard", run=live.id, trial=1)
    ask("stop", run=live.id)
    live.wait()
    ask("resume", run=seeds.id)
    seeds.wait()
    ask("extend", run=seeds.id, params={"lr": "5", "seed": ""})
    assert ask("form", run=seeds.wait().id)["params"][0][:2] == ["lr", "1,2,3,4,5"]
    launch = {"mode": "batch-simultaneous", "cluster": "local", "pool": 1, "seed": str(2**32 - 1)}
    again = ask("again", run=seeds.id, params={"lr": "1", "seed": "2"}, **launch)
    assert ask("form", run=expman.get(again["id"]).wait().id)["seed"] == launch["seed"]
    ask("replan", run=seeds.id, params={"lr": "1"}, **launch)
    ask("programs")
    copy = {"example": "oscillator.py", "file": ask("program", example="oscillator.py")["file"]}
    for name in ("plan", "start"):
        ask(name, **copy, params={}, **launch)
    assert ask("cleanup", run=search.id)["losses"]
    ask("cleanup", run=search.id, force=True)
    ask("delete", run=search.id)

    ask("board", experiment="train")
    ask("tensorboard", experiment="train", action="stop")
    ask("profile", name="mine", changes={"scheduler": "local", "job_script_prologue": ["true"]})
    ask("clusters")
    ask("check", name="mine")
    until(lambda: ask("checking", name="mine")["stages"])
    ask("uncheck", name="mine")
    until(lambda: not ask("checking", name="mine")["running"])
    ask("rename", name="mine", to="ours")
    ask("remove", name="ours")
    assert not ask.unasked


def test_the_schedulers_and_their_places_come_from_the_server(ask, project, monkeypatch):
    monkeypatch.setitem(SCHEDULERS, "lsf", Slurm())
    (project / "expman.toml").write_text('[clusters.hpc]\nscheduler = "pbs"\n[clusters.bad]\nx = 1')
    reply = ask("clusters")
    assert reply["schedulers"] == ["slurm", "pbs", "torque", "lsf", "local"]
    places = {cluster["name"]: cluster["place"] for cluster in reply["clusters"]}
    assert (places["local"], places["hpc"], places["bad"]) == ("this machine", "pbs", "")
