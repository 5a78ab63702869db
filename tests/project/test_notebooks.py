"""Executes the example notebooks. The quick start has its test among those of the magic."""

import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

import jupyter_expman as expman

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def execute(name):
    manager = AsyncKernelManager(ip="127.0.0.1")
    manager.kernel_spec.argv[0] = sys.executable
    notebook = nbformat.read(NOTEBOOKS / name, 4)
    NotebookClient(notebook, km=manager, startup_timeout=120).execute(cleanup_kc=True)
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("*.ipynb")))
def test_a_notebook_is_stored_without_outputs(name):
    cells = nbformat.read(NOTEBOOKS / name, 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_the_classifier_learns_the_digits():
    execute("classifier.ipynb")
    run = expman.get("classifier")
    assert [(trial.status, trial.warnings) for trial in run.trials] == [("complete", [])] * 3
    assert min(run.best.metrics["val_accuracy"], run.best.metrics["val_f1"]) > 0.93


def test_burgers_equation_is_solved_alike_by_one_worker_and_by_two():
    outputs = execute("burgers.ipynb")
    alone, (shared,) = expman.get("burgers").best, expman.get("burgers-shared").trials
    assert alone.metrics["error"] < 0.05
    assert shared.metrics["error"] == pytest.approx(alone.metrics["error"], rel=0.02)
    assert (shared.status, shared.warnings) == ("complete", [])
    assert any("image/png" in output.get("data", {}) for output in outputs)
