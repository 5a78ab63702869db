"""What freezing goes on after is logged, or becomes a warning of the run."""

import importlib
import sys
from pathlib import Path

import psutil

from jupyter_expman.freezing.capture import provenance
from jupyter_expman.freezing.capture.fingerprint import Fingerprint
from jupyter_expman.freezing.capture.freeze import freeze


def test_a_module_whose_file_is_gone_gets_a_warning(monkeypatch):
    Path("vanished.py").write_text("def train(): pass")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(sys.modules, "vanished", None)  # so that it is removed afterwards
    del sys.modules["vanished"]
    train = importlib.import_module("vanished").train
    Path("vanished.py").unlink()
    (warning,) = freeze(train, {}, []).manifest.warnings
    assert "The module vanished could not be read" in warning


def test_variables_that_cannot_be_carried_get_a_warning(monkeypatch):
    def denied(process):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "environ", denied)
    assert "may not reach the trials" in freeze(lambda: 0, {}, []).manifest.warnings[0]


def test_a_failed_fingerprint_is_logged(caplog):
    assert Fingerprint().of(n for n in ()) == ""
    assert "generator" in caplog.text


def test_a_broken_repository_is_logged_and_the_lack_of_one_is_not(caplog):
    assert (provenance.git_state(), caplog.messages) == (None, [])
    Path(".git").write_text("nonsense")
    assert provenance.git_state() is None
    assert "Could not read the state of git" in caplog.text
