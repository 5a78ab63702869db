"""A trial behaves as the same code does under `python`."""

import gzip
import os
import sys
import time
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.views.text import provenance

from ...support import inside
from ...support.commands import shell, write
from ...support.waiting import gate, open_gate, until


def test_it_ends_as_python_ends():
    write(
        {
            "main.py": """
import atexit, ctypes, gzip, sys, threading, time, zipfile
plain = open("plain.txt", "w"); plain.write("kept")
packed = gzip.open("packed.gz", "wt"); packed.write("kept")
archive = zipfile.ZipFile("all.zip", "w"); archive.writestr("a", "kept")
ctypes.CDLL(None).printf(b"from C")
atexit.register(lambda: print("at exit"))
threading.Thread(target=lambda: (time.sleep(0.3), print("from a thread"))).start()
print(sys.path[0], sys.argv[1:], sys.gettrace())
"""
        }
    )
    (trial,) = shell("run main.py").trials
    assert trial.logs().replace("from C", "") == f"{Path.cwd()} [] None\nfrom a thread\nat exit\n"
    assert "from C" in trial.logs()
    assert (
        Path("plain.txt").read_text()
        == gzip.decompress(Path("packed.gz").read_bytes()).decode()
        == "kept"
    )
    assert (zipfile.ZipFile("all.zip").read("a"), trial.warnings) == (b"kept", [])


def leaves_a_thread():
    def train(trial):
        import threading

        def save():
            threading.main_thread().join()
            Path("returned").touch()
            threading.Event().wait()

        threading.Thread(target=save, name="saver").start()
        return 1

    return train


def test_a_thread_that_never_ends_is_named_once_it_has_been_idle():
    (trial,) = expman.run(leaves_a_thread(), env={"EXPMAN_SILENCE": "1s"}).trials
    assert (trial.status, trial.output()) == ("complete", 1)
    assert any(
        "left a thread running (saver). The thread did nothing for 1s" in text
        for text in trial.warnings
    )


def test_a_trial_whose_thread_is_cut_off_is_not_complete():
    run = expman.run(leaves_a_thread(), cluster="local")
    until(Path("returned").exists)
    run.trials[0].cancel()
    assert run.wait().trials[0].status == "canceled"


def test_no_audit_hook_slows_it_and_open_still_acts_as_a_built_in():
    def train(n):
        class Reader:
            opener = open

        with Reader().opener("temporary", "w") as file:
            file.write("x")
        os.replace("temporary", "latest.txt")
        sys.audit("open", "ghost.txt", "w", os.O_WRONLY)

    Path("ghost.txt").touch()
    for trial in expman.run(train, {"n": [0, 1]}).trials:
        assert [path.name for path in trial.files()] == ["latest.txt"]


def test_all_that_a_script_reads_as_code_is_frozen():
    files = {
        "main.py": """
import importlib.util, multiprocessing, runpy, subprocess, sys
def word(): return "WORD"
if __name__ == "__main__":
    if sys.argv[1:] == ["child"]:
        sys.exit(print("again", word()))
    exec(open("configurator.py").read())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print("spawn", pool.apply(word), flush=True)
    subprocess.run([sys.executable, __file__, "child"], check=True)
    print("runpy", runpy.run_path(cfg)["VALUE"])
    spec = importlib.util.spec_from_file_location("cfg", cfg)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    print("spec", module.VALUE, module.BASE, importlib.import_module(net).VALUE)
""",
        "configurator.py": "import sys\nglobals().update(a[2:].split('=') for a in sys.argv[1:])\nprint('exec WORD')",
        "sets/cfg.py": "import helper\nVALUE = 'WORD' + helper.VALUE\nBASE = open('sets/base.py').read()",
        "sets/base.py": "'WORD'",
        "helper.py": "VALUE = 'WORD'",
        "nets/wide.py": "VALUE = 'WORD'",
    }
    write({name: text.replace("WORD", "frozen") for name, text in files.items()})
    run = shell("run main.py cfg=sets/cfg.py net=nets.wide seed=3")
    first = run.trials[0].logs()
    write({name: text.replace("WORD", "today's") for name, text in files.items()})
    run.trials[0].restart()
    assert first.count("frozen") == 9, first
    assert (run.wait().trials[0].logs().count(first), run.trials[0].warnings) == (2, [])


def test_a_functions_named_file_is_frozen_and_a_module_that_could_not_be_is_named():
    def train(cfg, name):
        import importlib
        import runpy

        return runpy.run_path(cfg)["VALUE"] + importlib.import_module(f"late_{name}").VALUE

    write({"cfg.py": "VALUE = 1", "late_a.py": "VALUE = 10"})
    sys.path.insert(0, os.getcwd())
    try:
        run = expman.run(train, {"cfg": "cfg.py", "name": "a"})
    finally:
        sys.path.pop(0)
    assert (run.trials[0].output(), run.trials[0].warnings) == (11, [])
    write({"cfg.py": "VALUE = 2", "late_a.py": "VALUE = 200"})
    run.trials[0].restart()
    (warning,) = run.wait().trials[0].warnings
    assert (run.trials[0].output(), warning[:23]) == (201, "late_a.py changed after")
    assert "The file is not frozen" in warning


def test_rows_that_ran_two_versions_of_a_module_that_is_not_frozen_are_told_apart(monkeypatch):
    def train(name, n):
        import importlib

        return importlib.import_module(f"late_{name}").VALUE

    write({"late_b.py": "VALUE = 10"})
    monkeypatch.syspath_prepend(os.getcwd())
    run = expman.run(train, {"name": "b", "n": 0})
    write({"late_b.py": "VALUE = 200"})
    with pytest.raises(expman.ExpmanError, match=r"late_b\.py"):
        run.extend({"n": [1]})
    table = run.extend({"n": [1]}, again=True).table()
    assert table[["result", "version"]].values.tolist() == [[10, 1], [200, 2]]


def test_it_sees_its_own_arguments_and_its_own_share_of_a_job(slurm):
    def train(n):
        import argparse

        import joblib

        parser = argparse.ArgumentParser()
        parser.add_argument("--lr", default=0.5)
        names = "SLURM_JOB_NAME", "SLURM_CPUS_ON_NODE", "SLURM_NTASKS", "SLURM_ARRAY_TASK_ID"
        return [parser.parse_args().lr, joblib.cpu_count(), *map(os.environ.get, names)]

    run = expman.run(train, {"n": range(4)}, cluster="slurm", pool=4, per_job=2).wait()
    assert [t.output() for t in run.trials] == [[0.5, 1, "interactive", "1", "1", None]] * 4


def test_what_a_notebook_only_imported_travels_frozen_and_leaves_run_all_safe(kernel):
    write(
        {
            "registry.py": "KNOWN = {}",
            "plugins.py": "import registry\nregistry.KNOWN['env'] = 1",
            "later.py": "",
        }
    )
    kernel.run(
        "import jupyter_expman as expman, plugins, registry\n"
        "def train():\n    return registry.KNOWN['env']\n"
        "def submit():\n    return expman.run(train, cluster='local').wait()\n"
        "submit()"
    )
    kernel.run("import later\nsubmit()")
    assert [run.trials[0].output() for run in expman.runs()] == [1]
    write({"plugins.py": "import registry\nregistry.KNOWN['env'] = 2"})
    kernel.run("submit()")
    assert [run.trials[0].output() for run in expman.runs()] == [1, 2]


def test_every_installed_distribution_is_recorded():
    write({"main.py": "if __name__ != '__main__':\n    import sklearn, yaml, transformers"})
    run = inside.stored(shell("run main.py --style argparse"))
    listed = dict(provenance.details(run)["texts"])["Installed packages"].split()
    assert len(listed) == len({d.name.lower().replace("_", "-") for d in metadata.distributions()})
    assert f"scikit-learn=={metadata.version('scikit-learn')}" in listed
    versions = run.manifest(1).versions
    assert (versions["yaml"], "torch" in versions) == (metadata.version("pyyaml"), True)


def test_an_import_whose_name_the_notebook_has_deleted_is_not_repeated(kernel):
    write({"kept.py": "x = 1", "dropped.py": ""})
    kernel.run(
        "import sys, dropped, jupyter_expman as expman\nfrom kept import x as y\ndel dropped\n"
        "expman.run(lambda: [name in sys.modules for name in ('kept', 'dropped')])"
    )
    assert expman.runs()[0].trials[0].output() == [True, False]


def test_a_trial_that_was_idle_before_it_returned_still_has_time_to_end():
    def train(trial):
        import atexit

        atexit.register(lambda: (time.sleep(0.5), Path("ended").touch()))
        gate()

    run = expman.run(train, cluster="local", env={"EXPMAN_SILENCE": "5s"})
    until(lambda: "No sign of life" in run.refresh().trials[0].logs())
    open_gate()
    assert run.wait().trials[0].status == "complete"
    assert Path("ended").exists()


def test_a_python_that_a_trial_starts_imports_no_library_and_nothing_slow():
    def train():
        import subprocess

        line = [sys.executable, "-c", "import sys; print(*sys.modules)"]
        return subprocess.check_output(line, text=True).split()

    imported = expman.run(train).trials[0].output()
    slow = {"psutil", "cloudpickle", "hashlib", "socket", "jupyter_expman.model.events"}
    assert ("jupyter_expman.worker.patches.children" in imported, slow & {*imported}) == (
        True,
        set(),
    )
