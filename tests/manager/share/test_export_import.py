"""A run that goes to a colleague: as an archive, or copied by hand."""

import json
import os
import pickle
import shutil
import sys
import tracemalloc
import zipfile
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.store import archive
from jupyter_expman.views.text import exports

from ...support.commands import shell
from ...support.waiting import gate


def make_train():
    def train(trial, lr):
        trial.log(loss=lr)
        print("printed", lr)
        (trial.dir / "where.txt").write_text(os.getcwd())
        for name, target in {"latest": "where.txt", "outside": os.getcwd()}.items():
            if not (trial.dir / name).is_symlink():
                (trial.dir / name).symlink_to(target)
        return {"score": lr, "model": [lr]}

    return train


@pytest.fixture
def colleague(tmp_path, monkeypatch):
    def go():
        (tmp_path / "colleague").mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / "colleague")
        return Path.cwd()

    return go


def where(trial):
    return next(path for path in trial.files() if path.name == "where.txt").read_text()


def test_an_archive_brings_the_whole_run_which_then_works_in_its_new_project(
    project, tmp_path, colleague, capsys, monkeypatch
):
    Path("expman.toml").write_text('[clusters.mine]\nscheduler = "local"\n')
    options = {
        "cluster": "mine",
        "output_path": tmp_path / "large",
        "env": {"API_KEY": "hush".upper()},
    }
    sent = expman.run(make_train(), {"lr": [1, 2]}, maximize="score", **options).wait()
    sent.trials[1].note = "keep"
    # The first release wrote `env` into its job scripts.
    Path("expman_runs/train/1/launches/1/worker.sh").write_text(f"export API_KEY={'hush'.upper()}")
    shell("export train/1 --to ../run.zip")
    said = capsys.readouterr().out
    assert ("trials/0/files/outside" in said, "secret: API_KEY" in said) == (True, True)
    with zipfile.ZipFile(tmp_path / "run.zip") as zipped:
        assert not any(b"hush".upper() in zipped.read(name) for name in zipped.namelist())
        assert f"pytest=={pytest.__version__}\n" in zipped.read("requirements.txt").decode()
        assert zipped.read("table.csv").decode("utf-8-sig").startswith("trial,status,lr")

    home = colleague()
    expman.run(lambda: 1, experiment="train")
    outside = set(files.entries([project, tmp_path / "large"]))
    with monkeypatch.context() as patch:
        for name in ("load", "loads", "Unpickler"):
            patch.setattr(pickle, name, None)
        shell("import ../run.zip")
    assert "'mine', which has no profile here" in capsys.readouterr().out
    got = expman.get("train/2").refresh()
    assert got.table().equals(sent.table())
    assert got.curves().equals(sent.curves())
    assert (got.best.model(), got.best.logs(), got.best.note) == ([2], "printed 2\n", "keep")
    assert {path.name: path.read_text() for path in got.best.files()} == dict.fromkeys(
        ["latest", "where.txt"], str(project)
    )
    got.best.restart()
    assert where(got.wait().best) == str(home)
    got.delete()
    assert set(files.entries([project, tmp_path / "large"])) == outside
    assert [path.name for path in home.iterdir()] == ["expman_runs"]


def test_an_imported_run_restarts_with_the_python_and_packages_of_its_new_owner(
    tmp_path, colleague, monkeypatch
):
    (packages := tmp_path / "senders" / "site-packages").mkdir(parents=True)
    (python := packages.with_name("python")).write_text(f'#!/bin/sh\nexec {sys.executable} "$@"')
    python.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(packages)
        patch.setattr(sys, "executable", str(python))
        sent = expman.run(lambda: str(packages) in sys.path, experiment="a")
    shell("export a --to ../a.zip")
    assert sent.trials[0].output() is True
    python.write_text("#!/bin/sh\nexit 1")
    colleague()
    shell("import ../a.zip")
    (trial,) = (got := expman.get("a")).trials
    trial.restart()
    assert (got.wait().status, trial.output()) == ("complete", False)


def test_the_requirements_name_no_version_that_pip_cannot_find():
    text = exports.requirements("3.11.7", "jupyter-expman==0.1.0\nnumpy==2.1\ntorch==2.13.0+cpu\n")
    wanted = [line.partition("#")[0].strip() for line in text.splitlines()]
    assert list(filter(None, wanted)) == ["numpy==2.1", "torch==2.13.0"]
    assert all(words in text for words in ("Python 3.11.7", "+cpu", "jupyter-expman==0.1.0"))


def test_outputs_and_files_can_be_left_out_and_are_then_not_fetched(capsys):
    expman.run(make_train(), {"lr": 1}, cluster="local").wait()
    shell("export train --to run.zip --no-outputs --no-files")
    assert list(Path("expman_runs/train").rglob("*.output")) == []
    shell("import run.zip")
    assert "leaves out 1 output." in capsys.readouterr().out
    with pytest.raises(expman.ExpmanError, match="If run.zip left it out, ask its sender"):
        expman.get("train/2").trials[0].output()
    expman.get("train/2").delete()
    assert expman.get("train/1").trials[0].model() == [1]


def test_a_live_run_is_not_exported():
    expman.run(lambda: gate(), cluster="local", experiment="a")
    with pytest.raises(expman.ExpmanError, match="cannot be exported. Wait for it"):
        shell("export a --to a.zip")
    assert not Path("a.zip").exists()


def test_a_damaged_newer_or_oversized_archive_is_refused_by_name(colleague, tmp_path, monkeypatch):
    expman.run(make_train(), {"lr": 1})
    shell("export train --to ../good.zip")
    data = (tmp_path / "good.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "good.zip") as zipped:
        good = {name: zipped.read(name) for name in zipped.namelist()}
    contents = json.loads(good.pop("expman.json"))
    bad = tmp_path / "bad.zip"
    home = colleague()

    def refused(words):
        with pytest.raises(expman.ExpmanError, match=f"bad.zip.* {words}"):
            shell(f"import {bad}")
        assert expman.runs() == []
        assert {path.name for path in home.rglob("*") if path.is_file()} <= {
            ".gitignore",
            ".store.json",
        }

    def listing(members=None, **changes):
        given = {**contents, "files": contents["files"] | (members or {}), **changes}
        with zipfile.ZipFile(bad, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, content in {**good, "expman.json": json.dumps(given)}.items():
                zipped.writestr(name, content)

    changed = data.replace(b"printed 1", b"printed 7")
    for damaged in (data[:-30], data[30:], changed, b"text"):
        bad.write_bytes(damaged)
        refused("is damaged")
    zipfile.ZipFile(bad, "w").close()
    refused("is not a run's archive")
    listing(format=2)
    refused("format 2.*Upgrade")
    listing(id="../x/1")
    refused("is not a run's id")
    listing({"run.json": [len(good["run.json"]), "0" * 64, 0, ""]})
    refused("'run.json' does not match its checksum")
    listing({"more": [1, "", 0, ""]})
    refused("lacks 'more'")
    for name, link in [("../x", ""), ("/x", ""), ("trials/0/files/x", "../../../.."), ("x", "y")]:
        listing({name: [0, "", 0, link]})
        refused("leads out of the run's folder")
    listing({"trials/0/files/a": [0, "", 0, "."], "trials/0/files/a/b": [0, "", 0, "."]})
    refused("clashes")
    newer = json.dumps({**json.loads(good["run.json"]), "unheard_of": 1}).encode()
    archive.write(bad, "train/1", {**good, "run.json": newer})
    refused("Its run.json was written by a newer jupyter-expman")
    archive.write(bad, "train/1", {**good, "run.json": b"{"})
    refused("its run cannot be read")
    with monkeypatch.context() as patch:
        patch.setattr(archive, "_SMALL_BYTES", 0)
        archive.write(bad, "train/1", {**good, "trials/0/9.metrics": bytes(50 << 20)})
        refused("is too large: its .* would unpack to")
    bad.write_bytes(data)
    monkeypatch.setattr(files, "free_bytes", lambda _: 1000)
    refused("is too large: it needs")


def test_a_large_file_is_streamed_both_ways():
    def big(trial):
        with (trial.dir / "big").open("wb") as file:
            file.truncate(100 << 20)

    expman.run(big)
    tracemalloc.start()
    try:
        shell("export big --to big.zip")
        shell("import big.zip")
        assert tracemalloc.get_traced_memory()[1] < 25 << 20
    finally:
        tracemalloc.stop()
    assert expman.get("big/2").trials[0].files()[0].stat().st_size == 100 << 20


def test_a_run_that_was_copied_by_hand_says_where_its_outputs_are_and_restarts_here(
    project, colleague
):
    expman.run(make_train(), {"lr": 1}, cluster="local").wait()
    home = colleague()
    shutil.copytree(project / "expman_runs/train", "expman_runs/train")
    (trial,) = (run := expman.get("train")).trials
    with pytest.raises(expman.ExpmanError, match=f"made in {project}.*Ask its owner"):
        trial.output()
    trial.restart()
    run.wait()
    assert where(trial) == str(home)


def test_a_run_of_format_1_is_exported_and_imported(project, colleague):
    shutil.copytree(Path(__file__).parents[2] / "data" / "format-1", project / "expman_runs")
    shell("export train/1 --to ../run.zip")
    table = expman.get("train/1").table()
    colleague()
    shell("import ../run.zip")
    got = expman.get("train/1")
    assert (got.table().equals(table), got.best.output()) == (True, {"score": 2})
