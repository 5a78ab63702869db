"""A run that a later release wrote costs only itself."""

import json
import zlib

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ..support import inside


def record(**fields):
    def plant(folder):
        payload = json.dumps(fields).encode()
        body = b"1 %d %s" % (len(payload), payload)
        with folder.segment(1, 1).open("ab") as journal:
            journal.write(b"\x1e%08x %s\n" % (zlib.crc32(body), body))

    return plant


def in_file(name, **fields):
    def plant(folder):
        path = folder.path / name
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    return plant


def two_runs():
    return [expman.run(lambda: 1, cluster="local", experiment="e", again=True).wait() for _ in "ab"]


@pytest.mark.parametrize(
    ("plant", "named"),
    [
        (record(event="Warned", text="", level=2), "the field 'level' of the record 'Warned'"),
        (record(event="Paused"), "the record 'Paused'"),
        (record(event="RunEnded", status="paused"), "the status 'paused'"),
        (in_file("run.json", tags=[]), "the field 'tags'"),
        (in_file("run.json", objective={"metric": "a", "maximize": True, "w": 1}), "the field 'w'"),
    ],
)
def test_it_is_named_in_every_list_and_left_as_it_is(plant, named, capsys):
    older, newer = two_runs()
    plant(folder := inside.stored(newer))
    before = {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}
    for command in ("list", "refresh", "jobs"):
        capsys.readouterr()
        execute([command], Console(), "expman")
        printed = capsys.readouterr().out
        assert {"complete", "unreadable"} <= set(printed.split())
        assert f"newer jupyter-expman: this one does not know {named}. Upgrade" in printed
    assert routes.answer(Project.find(), "refresh", {}) == {}
    for route in ("runs", "jobs"):
        reply = json.dumps(routes.answer(Project.find(), route, {}))
        assert (older.id in reply, named in reply) == (True, True)
    for command in (["show"], ["resume"], ["cleanup", "--force"], ["delete", "--force"]):
        with pytest.raises(expman.ExpmanError, match="Upgrade jupyter-expman"):
            execute([*command, newer.id], Console(), "expman")
    assert before == {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}
    assert expman.run(lambda: 2, experiment="e").id == "e/3"


def test_an_unknown_field_in_its_frozen_code_is_not_called_damage():
    _, run = two_runs()
    in_file("code/1/manifest.json", container="x")(inside.stored(run))
    with pytest.raises(expman.ExpmanError, match="does not know the field 'container'"):
        run.trials[0].restart()


def test_an_unknown_field_in_its_last_refresh_costs_nothing():
    _, run = two_runs()
    before = run.refreshed_at
    in_file("refreshed.json", took_s=1)(inside.stored(run))
    assert run.refreshed_at == before
