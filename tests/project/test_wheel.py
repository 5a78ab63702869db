"""The built wheel: what it holds, and the main story on it alone."""

import json
import os
import re
import shutil
from collections import Counter
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from jupyter_expman.views.new_run.programs import EXAMPLES

from ..browser.conftest import lab  # noqa: F401
from ..support.installing import (
    CHECKOUT,
    built_wheel,
    fresh_environment,
    path_without_node,
    printed_by,
)
from ..support.jupyter import Server
from ..support.waiting import until

TRAIN = """\
%load_ext jupyter_expman

class Line:
    def __init__(self):
        self.slope = 0.0

    def predict(self, x):
        return self.slope * x

def train(trial, lr):
    model = Line()
    for step in range(20):
        model.slope += lr * (3 - model.slope)
        trial.log(loss=(3 - model.slope) ** 2)
    return {"model": model}
"""
SWEEP = "%expman run train lr=0.01,0.5 --minimize loss --cluster slurm"
LATER = """\
import importlib.util, jupyter_expman as expman
print("predicts", round(expman.get("train").best.output()["model"].predict(2), 2))
print("torch:", importlib.util.find_spec("torch"), "from", expman.__file__)
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return built_wheel(tmp_path_factory.mktemp("wheel"))


def text_in(wheel, ending):
    with ZipFile(wheel) as archive:
        (name,) = [name for name in archive.namelist() if name.endswith(ending)]
        return archive.read(name).decode()


def test_each_bundle_ships_once(wheel):
    built = CHECKOUT / "jupyter_expman"
    scripts = [*built.glob("static/*.js"), *built.glob("labextension/static/*.js")]
    with ZipFile(wheel) as archive:
        shipped = [name.rpartition("/")[2] for name in archive.namelist() if name.endswith(".js")]
    assert Counter(shipped) == Counter(script.name for script in scripts)
    assert "view.js" in shipped


def test_the_examples_ship(wheel):
    assert all("%expman run" in text_in(wheel, f"/examples/{name}") for name in EXAMPLES)


def test_both_bundles_carry_the_notices_of_what_is_in_them(wheel):
    listed = json.loads(text_in(wheel, "/third-party-licenses.json"))["packages"]
    in_lab = "\n".join(package["extractedText"] for package in listed)
    in_view = text_in(wheel, "/static/view.js")
    modules = CHECKOUT / "node_modules"
    dependencies = json.loads((CHECKOUT / "package.json").read_text())["dependencies"]
    bundled = [name for name in dependencies if not name.startswith(("@jupyterlab/", "@lumino/"))]
    notices = [(modules / name / "LICENSE").read_text() for name in bundled]
    basic, cartesian = (
        plotly.read_text().split("Bundled license information:")[1].split("*/")[0]
        for plotly in sorted(modules.glob("plotly.js-*/*.min.js"))
    )
    for notice in [*notices, cartesian]:
        assert notice.strip() in in_lab
        assert notice.strip() in in_view
    assert basic.strip() in in_lab
    assert {"@rspack/core", "css-loader", "style-loader"} <= {package["name"] for package in listed}


@pytest.mark.timeout(900)
def test_the_main_story_needs_no_node_no_torch_and_only_the_oldest_jupyterlab(
    wheel,
    slurm,
    lab,  # noqa: F811
    project,
    tmp_path,
    monkeypatch,
):
    oldest = re.search(r"Requires-Dist: jupyterlab.*>=([\d.]+)", text_in(wheel, "/METADATA"))[1]
    environment = tmp_path / "environment"
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(environment / "bin"), path_without_node(tmp_path / "bin")])
    )
    assert not shutil.which("node")
    python = fresh_environment(environment, wheel, f"jupyterlab=={oldest}")

    for kind, line in (
        (["labextension"], r"jupyter-expman v\S+ enabled OK"),
        (["server", "extension"], r"jupyter_expman enabled\n.*\n\s*jupyter_expman \S+ OK"),
    ):
        listing = printed_by(python, "-m", "jupyter", *kind, "list")
        assert re.search(line, re.sub(r"\x1b\[\d+m", "", listing)), listing

    with Server(project, tmp_path / "jupyter", python=python) as server:
        lab.visit(server)
        lab.open_notebook("sweep.ipynb", [TRAIN, SWEEP])
        lab.run_all()
        expect(lab.output(1)).to_contain_text("Submitted to slurm")
        lab.save()
        lab.command("application:close-all")
        until(lambda: not slurm.queue(), 300)

        sidebar = lab.open_sidebar()
        sidebar.refresh()
        expect(sidebar.trials("complete")).to_have_count(2)
        expect(sidebar.lines).to_have_count(2)
        lab.screenshot("wheel-oldest-jupyterlab")

        sidebar.button("Download best").click()
        lab.told("Downloaded 1 file")
        (job_folder,) = (project / "expman_runs" / ".jobs").iterdir()
        sidebar.button("Clean up").click()
        lab.answer("Delete job folder")
        lab.told("Cleaned up train/1")
        assert not job_folder.exists()

        lab.open_notebook("later.ipynb", [LATER, "%load_ext jupyter_expman\n%expman show train"])
        lab.run_all()
        expect(lab.output(0)).to_contain_text("predicts 6.0")
        expect(lab.output(0)).to_contain_text(f"torch: None from {environment}")
        expect(lab.output(1).locator("tr[data-trial]")).to_have_count(2)
