"""A run that a newer version wrote costs only itself."""

import json

import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.notebook.completion import candidates
from jupyter_expman.store.run_folder import RunFolder

from ..support import inside


@pytest.fixture(params=["in its spec", "in its journal"], autouse=True)
def _second_run_is_newer(request, project, monkeypatch, capsys):
    expman.run(lambda: 1, experiment="a")
    newer = inside.stored(expman.run(lambda: 2, experiment="a"))
    if request.param == "in its spec":
        spec = json.loads(newer.spec_file.read_text())
        files.write(newer.spec_file, json.dumps({**spec, "format": 2}).encode())
    else:
        read = RunFolder.snapshot

        def snapshot(run, *arguments):
            if run.path == newer.path:
                raise files.NewerFormatError.of_version(run.path, 99)
            return read(run, *arguments)

        monkeypatch.setattr(RunFolder, "snapshot", snapshot)
    capsys.readouterr()


@pytest.mark.parametrize("command", ["list", "refresh"])
def test_a_listing_names_it_beside_the_others(command, capsys):
    execute([command], Console(), "expman")
    _, first, second, note = capsys.readouterr().out.splitlines()
    assert first.split()[:2] == ["a/1", "complete"]
    assert second.split() == ["a/2", "unreadable"]
    assert "Upgrade jupyter-expman" in note


def test_show_takes_the_newest_run_that_can_be_read_and_says_so(capsys):
    execute(["show"], Console(), "expman")
    said = capsys.readouterr()
    assert said.out.startswith("a/1 is complete")
    assert said.err.startswith("Warning: a/2 cannot be read")
    with pytest.raises(files.NewerFormatError):
        execute(["show", "a/2"], Console(), "expman")
    expman.get("a/1").delete()
    with pytest.raises(files.NewerFormatError):
        execute(["show"], Console(), "expman")


def test_python_and_completion_list_it_beside_the_others():
    first, second = map(repr, expman.runs())
    assert first.startswith("<Run a/1 is complete")
    assert second.startswith("<Run a/2 cannot be read: ")
    assert candidates("show a/", {}) == ["a/1", "a/2"]
