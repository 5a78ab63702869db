"""Usage curves and advice, from real runs."""

import shlex
import time
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ..support import inside
from ..support.waiting import gate, open_gate, until


def command(capsys, *words):
    capsys.readouterr()
    execute([*words], Console(), "expman")
    return capsys.readouterr().out


def test_the_curves_go_on_across_attempts_and_are_no_metrics(wrap, monkeypatch, capsys):
    wrap("nvidia-smi", 'case "$1" in *name) echo H100;; *) echo "15, 2048, 81559";; esac')
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")

    def train(trial, n):
        is_first = not trial.restore()
        trial.checkpoint({"epoch": 1})
        held = b"x" * ((100 if is_first else 400) << 20)
        trial.log(cores=-1)
        time.sleep(7)
        if is_first and n:
            raise ValueError("once")
        gate()
        return len(held)

    asked = {"cores": 2, "memory": "16GB", "gpus": 1, "pool": 2, "retries": 1}
    run = expman.run(train, {"n": [0, 1]}, cluster="local", **asked)
    until(lambda: (inside.job_folder(run).path / "trials/0/1.usage").exists())
    with pytest.raises(TimeoutError):
        run.wait(0.1)
    assert run.trials[0].usage().empty  # waiting spares the file server
    until(lambda: len(run.refresh().trials[0].usage()) > 2)
    open_gate()

    trial = run.wait().trials[1]
    used = trial.usage()
    first, second = (own for _, own in used.groupby("attempt"))
    assert (used.index.is_monotonic_increasing, second.index[0] > 7) == (True, True)
    assert second.index[0] - first.index[-1] < 5
    assert second["memory_gb"].max() - first["memory_gb"].max() == pytest.approx(0.3, abs=0.05)
    assert ({*used["gpu_percent"]}, {*used["gpu_memory_gb"]}) == ({15}, {2})
    assert used["cores"].median() < 0.2
    assert (trial.history().to_dict("list"), trial.files()) == ({"cores": [-1]}, [])
    assert ([*trial.metrics], {*run.curves()["metric"]}) == (["cores", "result"], {"cores"})
    assert "memory_gb" not in run.table().to_csv() + run.report()._repr_mimebundle_()["text/html"]
    assert command(capsys, "usage", f"{run.id}:1").split()[:5] == [
        *("time", "attempt", "cores", "memory", "GPU")
    ]
    assert "Had 2 cores, 1 GPU, 16 GB." in command(capsys, "show", f"{run.id}:1")

    usage = run.usage()
    assert usage.options == {"cores": 1, "memory": "2GB", "gpus": 0.5}
    assert usage.saved["gpu_hours"] == pytest.approx(usage["gpu_hours"] / 2)
    said = command(capsys, "usage", run.id)
    assert said.splitlines()[-2] == "  --cores 1 --memory 2GB --gpus 0.5"
    assert (said.strip(), "would have saved" in said.splitlines()[-1]) == (repr(usage), True)

    run.cleanup(force=True)
    command(capsys, "export", run.id, "--to", "run.zip")
    command(capsys, "import", "run.zip")
    assert expman.get("train/2").trials[1].usage().equals(used)


def test_a_failed_trial_holds_the_advice_until_it_is_discarded_and_a_grown_one_raises_it():
    def train(megabytes):
        held = b"x" * (megabytes << 20)
        time.sleep(2)
        return 1 / len(held)

    run = expman.run(
        train, {"megabytes": [0, 400]}, cores=2, memory="300MB", max_memory="2GB", pool=2
    )
    assert [len(trial.attempts) for trial in run.trials] == [1, 2]
    assert (run.usage().options["cores"], "Trial 0 has not run" in repr(run.usage())) == (2, True)
    run.trials[0].discard()
    assert run.usage().options == {"cores": 1, "memory": "600MB"}
    assert "memory_gb_hours" not in run.usage().saved


def test_each_size_is_billed_advised_and_shown_as_it_ran_and_the_forms_keep_it(slurm, capsys):
    Path("big.py").write_text(
        "import time\n"
        "def train(trial, size, n=0):\n"
        "    held = b'x' * (900 * trial.rank << 20)\n"
        "    time.sleep(3 * trial.world_size - 3)\n"
    )
    rule = "size == 'large': ranks=2 memory=4GB"
    words = ["run", "big.py:train", "size=small,large", "--cluster", "slurm", "--pool", "2"]
    asked = ["--memory", "3GB", "--walltime", "2h", "--max-memory", "8GB", "--resources", rule]
    command(capsys, *words, *asked)
    run = expman.get("train/1").wait()

    def ask(name, **arguments):
        return routes.answer(Project(Path.cwd()), name, {"run": run.id, **arguments})

    assert 0.88 < run.trials[1].usage()["memory_gb"].max() < 1.2  # rank 1's
    usage = run.refresh().usage()
    large = {"ranks": 2, "cores": 1, "memory": "3GB", "walltime": "20m"}
    assert usage.options == {
        "cores": 1,
        "memory": "2GB",
        "walltime": "20m",
        "resources": {"size == 'large'": large},
    }
    assert usage.saved == {"memory_gb_hours": pytest.approx(usage["core_hours"])}
    pasted = shlex.split(command(capsys, "usage", run.id).splitlines()[-2])
    scripts = command(capsys, *words, *pasted, "--dry-run")
    assert ("00:20:00" in scripts, "02:00:00" in scripts) == (True, False)

    had = [ask("trial", trial=n)["attempts"][0]["resources"] for n in (0, 1)]
    assert had == ["1 core, 3.0 GB, 2h", "2 ranks, each with 1 core, 4.0 GB, 2h"]
    facts = dict(ask("details")["facts"])
    assert [facts["Other trials"], facts["Where size == 'large'"]] == had
    assert ask("run")["sharing"] == "2 trials at a time, each on 1 or 2 ranks"

    ask("restart", trial=1)
    run.wait()
    ask("extend", params={"n": "1"})
    assert [
        ask("trial", trial=t.number)["attempts"][-1]["resources"] for t in run.wait().trials
    ] == had * 2
    form = ask("form")
    assert dict(form["kept"])["resources"] in (rule, "size == 'large': memory=4GB ranks=2")
    options = {name: value for name, value, _ in form["options"]}
    given = {key: form[key] for key in ("mode", "cluster", "pool")}
    again = expman.get(ask("again", params={"size": "large"}, options=options, **given)["id"])
    before, after = (inside.state(one).launch.options for one in (run, again))
    assert [after[key] for key in ("resources", "max_memory")] == [before["resources"], "8GB"]
    routes.answer(Project(Path.cwd()), "scale", {"run": again.id, "pool": 1})
    assert again.wait().trials[0].attempts[0].device.startswith("2 × ")
