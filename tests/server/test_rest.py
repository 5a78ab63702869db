import math
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.views.protocol.routes import ROUTES

from ..support.jupyter import Server

READS = [name for name, route in ROUTES.items() if route.permission == "read"]

AUTHORIZER = """
from pathlib import Path
from jupyter_server.auth import Authorizer

class ByFile(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return resource != "expman" or not Path(f"deny-{action}").exists()

c.ServerApp.authorizer_class = ByFile
"""


@pytest.fixture
def server(project, tmp_path):
    home = tmp_path / "jupyter"
    started = Server(project, home, base_url="/user/ada/")
    (home / "config" / "jupyter_server_config.py").write_text(AUTHORIZER)
    with started:
        yield started


def call(server, name, /, token=True, **arguments):
    options = {} if token else {"token": None}
    if name in READS:
        return server.request(
            f"expman/v1/{name}?" + "&".join(f"{k}={v}" for k, v in arguments.items()), **options
        )
    return server.request(f"expman/v1/{name}", arguments, **options)


def test_every_route_needs_a_token_and_its_permission(server, tmp_path):
    assert {name: call(server, name, token=False)[0] for name in ROUTES} == dict.fromkeys(
        ROUTES, 403
    )
    for permission, names in {
        "read": {
            *(
                "runs",
                "run",
                "curves",
                "trial",
                "details",
                "form",
                "programs",
                "program",
                "diff",
                "order",
                "file",
                "csv",
                "code",
            ),
            *("report", "board", "clusters", "checking", "usage", "used"),
            *("contents", "saved", "figures"),
        },
        "write": {
            *("refresh", "jobs", "download", "cleanup", "delete"),
            *("note", "follow", "annotate", "rank"),
        },
        "execute": {
            "stop",
            "cancel",
            "restart",
            "discard",
            "resume",
            "again",
            "start",
            "plan",
            "replan",
            "tensorboard",
            "profile",
            "check",
            "uncheck",
            "rename",
            "remove",
            "extend",
            "scale",
        },
    }.items():
        (denied := tmp_path / "jupyter" / f"deny-{permission}").touch()
        assert {name for name in ROUTES if call(server, name)[0] == 403} == names
        denied.unlink()


def test_a_run_is_served_as_strict_json_from_a_folder_under_the_root(server, project, monkeypatch):
    def train(trial, x):
        trial.log(v=x)
        print("working\rdone")
        return {"big": 2**60 + 1, "model": [x]}

    (project / "sub").mkdir()
    monkeypatch.chdir(project / "sub")
    expman.run(train, {"x": [1.5, math.nan, -math.inf]}, cluster="local", maximize="v").wait()
    about = {"path": "sub", "run": "train/1"}
    assert call(server, "runs")[1]["experiments"] == []
    table = call(server, "run", **about)[1]
    assert [column["name"] for column in table["columns"]] == ["x", "v", "big"]
    assert [trial["values"][1] for trial in table["trials"]] == [
        1.5,
        {"number": "NaN"},
        {"number": "-Infinity"},
    ]
    assert (table["best"], table["trials"][0]["values"][2]) == (
        0,
        {"number": "1152921504606846977"},
    )
    assert [
        curve["values"] for curve in call(server, "curves", **about, trials="0,1")[1]["curves"]
    ] == [[1.5], [{"number": "NaN"}]]
    assert call(server, "trial", **about, trial=0)[1]["log"] == "done\n"
    assert call(server, "download", **about, trials=[0])[0] == 200
    assert [loss[:7] for loss in call(server, "cleanup", **about)[1]["losses"]] == [
        "trial 1",
        "trial 2",
    ]
    assert call(server, "cleanup", **about, force=True)[1]["cleaned"]
    assert [trial["download"] for trial in call(server, "run", **about)[1]["trials"]] == [
        "done",
        "gone",
        "gone",
    ]


def test_a_bad_request_gets_a_4xx_with_its_reason(server):
    expman.run(lambda trial: (trial.dir / "link").symlink_to("/etc/hostname"), experiment="a")
    again = {"run": "a/1", "mode": "batch-sequential", "cluster": "local", "pool": 1}
    for (status, reply), expected, words in [
        (call(server, "runs", path=".."), 404, "no folder '..' under Jupyter's root"),
        (call(server, "runs", path="%00"), 404, "no folder"),
        (call(server, "refresh", path=7), 404, "no folder"),
        (call(server, "run"), 400, "run: Field required"),
        (call(server, "run", run="../a/1"), 400, "is not an id"),
        (call(server, "delete", run="a"), 400, "a whole run id"),
        (call(server, "run", run="a/2"), 404, "There is no run a/2"),
        (call(server, "trial", run="a/1", trial=-1), 404, "has no trial -1"),
        (call(server, "curves", run="a/1", trials="x"), 400, "trials.0"),
        (
            call(server, "curves", run="a/1", trials=",".join(["0"] * 201)),
            400,
            "at most 200",
        ),
        (call(server, "diff", runs="&runs=".join(["a/1"] * 51)), 400, "at most 50"),
        (call(server, "cleanup", run="a/1", forse=True), 400, "forse"),
        (call(server, "cleanup", run="a/1", key="../x"), 404, "no longer holds"),
        (call(server, "file", run="a/1", trial=0, name="files/link"), 404, "has no file"),
        (
            call(server, "file", run="a/1", trial=0, name="../../run.json", offset=0),
            404,
            "has no file",
        ),
        (call(server, "note", run="a/1", trial=0, text="x" * 10_001), 400, "at most 10000"),
        (call(server, "note", run="a/1", trial=0, text="x" * (1 << 20)), 413, "at most 1 MB"),
        (call(server, "again", **again, params={"lr": "1"}), 409, "has no parameter 'lr'"),
        (call(server, "profile", name="a", changes={"cores": {}}), 400, "changes.cores"),
        (
            call(server, "tensorboard", experiment="../a", action="start"),
            409,
            "cannot name an experiment",
        ),
        (call(server, "diff", runs="a/9"), 404, "There is no run a/9"),
        (call(server, "nothing"), 404, "There is no request"),
        (server.request("expman/v1/delete?run=a/1"), 405, "Use POST"),
        (server.request("expman/v1/refresh", b"{"), 400, "Invalid JSON"),
        (server.request("expman/v1/refresh", b"[1]"), 400, "JSON object"),
    ]:
        assert (status, words in reply["message"]) == (expected, True), reply


def test_the_server_never_unpickles(server, project):
    class Trap:
        def __reduce__(self):
            return exec, (
                f"import os; open({str(project)!r} + '/opened-by-' + os.environ.get('EXPMAN_JOB', 'server')[:6], 'w')",
            )

    expman.run(lambda x: Trap(), {"x": Trap()}, cluster="local", experiment="a").wait()
    for name in ("refresh", "run", "curves", "download", "cleanup"):
        assert call(server, name, run="a/1")[0] == 200
    launch = {"mode": "batch-sequential", "cluster": "local", "pool": 1}
    assert call(server, "again", run="a/1", params={"x": "<Trap>"}, **launch)[1]["id"] == "a/2"
    assert call(server, "report", runs="a/1")[0] == 200
    assert [path.name for path in Path().glob("opened-by-*")] == ["opened-by-expman"]
