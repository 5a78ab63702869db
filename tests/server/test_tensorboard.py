"""The real TensorBoard, behind a real server."""

import math
import stat
import sys
import urllib.parse
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute

from ..support.jupyter import Server
from ..support.waiting import gate, open_gate, until


def test_it_shows_what_was_logged_follows_refreshes_and_is_private(project, tmp_path):
    def train(trial, lr):
        again = Path("gate").exists()
        for step, value in [(-1, 0.5), (2**31 - 1, math.inf)][again:]:
            trial.log({"loss/é" + "x" * 130: value}, step=step)
        trial.log(acc=7.0 if again else lr)
        gate()
        trial.log(acc=1.5)
        return {"score": 3}

    run = expman.run(train, {"lr": 0.25}, cluster="local", output_path="out")
    expman.run(lambda: 1, experiment="second")
    until(lambda: "acc" in run.refresh().trials[0].metrics)
    with Server(
        project, tmp_path / "jupyter", "--Expman.max_tensorboards=1", base_url="/user/ada/"
    ) as server:

        def act(action, experiment="train"):
            return server.request(
                "expman/v1/tensorboard", {"experiment": experiment, "action": action}
            )

        assert act("start")[1]["status"] == "creating"
        board = until(
            lambda: (
                (b := server.request("expman/v1/board?experiment=train")[1])["status"] != "creating"
                and b
            )
        )
        assert (board["status"], board["output_path"]) == ("running", "out/tensorboard/train"), (
            board
        )
        url = board["url"].removeprefix("/user/ada/")

        def shown(tag):
            query = urllib.parse.urlencode({"run": "1/trial 0", "tag": tag, "format": "csv"})
            status, text = server.request(f"{url}data/plugin/scalars/scalars?{query}")
            rows = (
                [line.split(",") for line in text.decode().splitlines()[1:]]
                if status == 200
                else []
            )
            return [(int(step), float(value)) for _, step, value in rows]

        until(lambda: shown("acc") == [(0, 0.25)])
        assert shown("loss/é" + "x" * 130) == [(-1, 0.5), (2**31 - 1, math.inf)]
        hparams = server.request(
            f"{url}data/plugin/hparams/session_groups",
            {"experimentName": "", "sliceSize": 9, "allowedStatuses": ["STATUS_UNKNOWN"]},
        )
        assert [group["hparams"] for group in hparams[1]["sessionGroups"]] == [{"lr": 0.25}]
        open_gate()
        run.wait()
        until(lambda: (shown("acc"), shown("score")) == ([(0, 0.25), (1, 1.5)], [(0, 3)]))
        run.trials[0].restart()
        run.wait()
        until(lambda: shown("acc") == [(0, 7), (1, 1.5)])

        assert (
            server.request(f"{url}data/runs", token=None)[1]
            != ["1/trial 0"]
            == server.request(f"{url}data/runs")[1]
        )
        assert server.request(f"{url}data/plugin/hparams/session_groups", {}, token=None)[0] == 403
        (process,) = psutil.Process(server._process.pid).children()
        assert process.pid not in [c.pid for c in psutil.net_connections("inet")]
        assert stat.S_IMODE(Path(process.cmdline()[-2]).parent.stat().st_mode) == 0o700
        status, refusal = act("start", "second")
        assert (status, "max_tensorboards" in refusal["message"]) == (409, True)

        Path("out/tensorboard/train/mine.txt").touch()
        assert act("delete")[1]["status"] == "stopped"
        assert [path.name for path in Path("out/tensorboard/train").iterdir()] == ["mine.txt"]
        assert (server.request(f"{url}data/runs")[0], run.trials[0].metrics["acc"]) == (404, 1.5)
        act("start", "second")
        until(lambda: server.request("expman/v1/board?experiment=second")[1]["status"] == "running")
        expman.get("second").delete()  # which ends its TensorBoard, and makes room for another
        assert list(Path("expman_runs").rglob("events.out.*")) == []
        until(lambda: act("start")[0] == 200)
        (process,) = until(psutil.Process(server._process.pid).children)
        server._process.kill()
    until(lambda: not process.is_running() or process.status() == "zombie")


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    expman.run(lambda: 1, experiment="a")
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(expman.ExpmanError, match="pip install tensorboard"):
        execute(["tensorboard", "a"], Console(), "expman")
