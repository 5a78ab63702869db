"""Jupyter on a laptop, and the cluster behind a real sshd."""

import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.clusters.ssh import connection, logins
from jupyter_expman.clusters.ssh import transport as ssh
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.manager.sync import download

from ..support import inside
from ..support.commands import shell, shown, write_notebook
from ..support.laptop import laptop
from ..support.waiting import gate, open_gate, until, until_status

__all__ = ["laptop"]


def test_a_sweep_runs_on_slurm_through_a_jump_host_and_comes_home(slurm, laptop, monkeypatch):
    Path("far_helper.py").write_text(
        "from pathlib import Path\ndef beside(): return Path(__file__).with_name('data.txt').read_text()"
    )
    Path("settings.txt").write_text("included")
    monkeypatch.syspath_prepend(Path.cwd())
    laptop.profile(scheduler="slurm", host="behind")
    laptop.there("printf far > data.txt")

    def train(trial, n):
        import far_helper

        trial.log(loss=n)
        trial.save("made.txt", "there")
        for step in range(50):
            trial.text("said", f"{n} at {step}")
        if not n:
            (trial.dir / "latest").symlink_to(trial.dir / "made.txt")
        elif not trial.restore():
            trial.checkpoint("half way")
            raise ValueError("once")
        return [
            Path("data.txt").read_text(),
            far_helper.beside(),
            Path("settings.txt").read_text(),
            Path("a/b"),
        ]

    run = expman.run(train, {"n": [0, 1]}, cluster="hpc", pool=2, include="settings.txt").wait()
    assert [trial.status for trial in run.trials] == ["complete", "error"]
    assert (run.trials[0].warnings, run.curves()["value"].tolist()) == ([], [0, 1])
    assert expman.jobs()["size"][0] > 0
    assert not list(Path().glob("expman_runs/train/1/trials/*/*.steps/*"))
    laptop.round_trips = 0
    assert (shown(run.trials[0])["said"][49], laptop.round_trips) == ("0 at 49", 1)
    with pytest.raises(expman.ExpmanError, match="trial 0: output, 2 files"):
        run.cleanup()
    with pytest.raises(expman.ExpmanError, match="is behind:/.*'local' does not reach"):
        run.resume(cluster="local")
    run.download()
    run.cleanup()
    assert laptop.there("ls expman_runs/.jobs") == ""
    assert [path.read_text() for path in run.trials[0].files()] == ["there", "there"]
    assert run.resume().wait().trials[1].output() == ["far", "far", "included", Path("a/b")]
    assert shown(run.trials[1])["said"] == {step: f"1 at {step}" for step in range(50)}


def test_a_refresh_of_all_runs_is_one_round_trip_and_moves_only_new_bytes(laptop):
    def train(trial):
        for step in range(20_000):
            trial.log(loss=step)
        gate("more")
        trial.log(loss=-1)
        gate()

    runs = [expman.run(train, cluster="hpc", again=True) for _ in range(2)]
    for run in runs:
        until(lambda run=run: run.refresh().trials[0].metrics == {"loss": 19_999})
        until(lambda run=run: len(inside.state(run.refresh()).jobs) == 3)  # with its successors
    assert laptop.received > 2 * 20_000 * 32
    laptop.there("touch more")
    until(lambda: laptop.there("find . -name 1.metrics -size +640100c | wc -l") == "2\n")
    laptop.round_trips = laptop.received = 0
    execute(["refresh"], Console(), "expman")
    assert [run.trials[0].metrics for run in runs] == [{"loss": -1}] * 2
    assert (laptop.round_trips, laptop.received) == (1, 2 * 32)
    runs[0].cancel()
    assert runs[0].trials[0].status == "canceled"


def test_a_download_that_is_cut_goes_on_from_there_and_is_verified(laptop):
    size = 20 << 20
    run = expman.run(lambda n: os.urandom(size), {"n": [0, 1]}, cluster="hpc").wait()
    seen = []

    def cut_half_way(done, total):
        seen.append(done)
        if done > size / 2:
            laptop.cut()
            laptop.sshd.key.rename("key")

    with pytest.raises(expman.ExpmanError, match="Download again to continue"):
        download.download(inside.stored(run), [0], progress=cut_half_way)
    Path("key").rename(laptop.sshd.key)
    arrived, seen = seen[-1], []
    download.download(inside.stored(run), [0], progress=lambda done, total: seen.append(done))
    assert seen[0] == arrived > size / 2
    assert len(run.trials[0].output()) == size
    laptop.there(
        "printf damage | dd of=$(echo expman_runs/.jobs/*/trials/1/1.output) seek=99 bs=1 conv=notrunc"
    )
    with pytest.raises(expman.ExpmanError, match="does not match its checksum"):
        run.trials[1].output()
    assert not list(inside.stored(run).path.rglob(f"{files.TEMPORARY_PREFIX}*"))


def test_jobs_of_several_sizes_are_queued_from_a_laptop(slurm, laptop):
    laptop.profile(scheduler="slurm")
    options = {"cluster": "hpc", "pool": 2, "resources": "n == 2: ranks=2"}
    run = expman.run(lambda trial, n: trial.world_size, {"n": [1, 2]}, **options).wait()
    assert [trial.output() for trial in run.trials] == [1, 2]


def test_a_login_node_that_kills_processes_or_is_away_ends_nothing(slurm, laptop, monkeypatch):
    monkeypatch.setattr(ssh, "IDLE_S", 0.2)
    laptop.profile(scheduler="slurm")
    run = expman.run(lambda: gate() or 7, cluster="hpc")
    until_status(run, "running")

    def on_the_login_node():
        found = psutil.process_iter(["environ"])
        envs = [(p, p.info["environ"] or {}) for p in found]
        return [
            p
            for p, env in envs
            if env.get("HOME") == str(laptop.sshd.home) and "SLURM_JOB_ID" not in env
        ]

    until(lambda: not on_the_login_node())  # nothing of ours stays there
    laptop.sshd.key.rename("key")
    before = run.refreshed_at
    assert (run.refresh().status, run.refreshed_at) == ("running", before)
    assert "ssh could not log in to hpc" in run.refresh_error
    assert "could not log in" in expman.jobs()["problem"][0]
    with pytest.raises(expman.ExpmanError, match="could not log in"):
        run.cancel()
    Path("key").rename(laptop.sshd.key)
    laptop.there("touch gate")
    assert (run.wait().trials[0].output(), run.refresh_error) == (7, None)


@pytest.mark.parametrize("host", ["hpc", "behind"])
@pytest.mark.parametrize("lost", ["user_key", "known_hosts"])
def test_ssh_never_asks_a_question(laptop, tmp_path, monkeypatch, host, lost):
    asker = tmp_path / "askpass"
    asker.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    asker.chmod(0o755)
    for name, value in {
        "SSH_ASKPASS": asker,
        "SSH_ASKPASS_REQUIRE": "force",
        "DISPLAY": ":0",
    }.items():
        monkeypatch.setenv(name, str(value))
    laptop.profile(host=host)
    laptop.sshd.key.with_name(lost).unlink()
    with pytest.raises(
        expman.ExpmanError, match=f"could not log in to {host}.*\n.*without a prompt"
    ):
        expman.run(lambda: 1, cluster="hpc")
    assert ((tmp_path / "asked").exists(), expman.runs()) == (False, [])


def test_an_open_control_connection_serves_where_a_login_would_ask(laptop, tmp_path_factory):
    control = tmp_path_factory.mktemp("c") / "s"
    laptop.sshd.config.write_text(f"{laptop.sshd.config.read_text()}\nControlPath {control}\n")
    with subprocess.Popen(["ssh", "-M", "-N", "hpc"]) as master:
        try:
            until(control.exists)
            laptop.sshd.key.unlink()
            assert expman.run(lambda: [1], cluster="hpc", mode="sequential").trials[0].output() == [
                1
            ]
        finally:
            master.terminate()


def test_the_users_own_session_outlasts_a_connection_that_was_there_first(laptop, tmp_path_factory):
    control = tmp_path_factory.mktemp("c") / "s"
    laptop.sshd.config.write_text(
        f"{laptop.sshd.config.read_text()}\nControlMaster auto\nControlPath {control}\n"
    )
    ours = connection.Connection("hpc", sys.executable)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["ssh", "hpc", "echo in; cat"], **pipes) as session:
        assert session.stdout.readline() == "in\n"
        ours.close()
        assert (session.communicate("still in")[0], session.returncode) == ("still in", 0)


def test_a_host_that_says_nothing_is_given_up(laptop, monkeypatch):
    monkeypatch.setattr(connection, "LOGIN_TIMEOUT_S", 1)
    laptop.there("echo 'cat >/dev/null' > ../.bash_profile")
    with pytest.raises(expman.ExpmanError, match="hpc did not answer within 1 s"):
        expman.run(lambda: 1, cluster="hpc")


def test_a_cut_just_as_the_job_is_queued_keeps_the_run_and_starts_it_once(slurm, laptop):
    laptop.profile(scheduler="slurm")
    sbatch = f'{shutil.which("sbatch")} "$@"'
    # It removes itself, or it would also kill the driver, which queues a job too.
    wrapper = f'case "$*" in *--chdir=*) rm "$0"; {sbatch}; kill -9 $PPID;; *) {sbatch};; esac'
    laptop.there(f"printf '#!/bin/sh\\n%s' {shlex.quote(wrapper)} > sbatch; chmod +x sbatch")
    laptop.there("""echo 'PATH="$(echo ~/it*)":$PATH' >> ../.bash_profile""")
    with pytest.raises(expman.ExpmanError, match="lambda/1 may or may not have been queued"):
        expman.run(lambda: 7, cluster="hpc")
    run = expman.get("lambda").wait()
    assert (run.trials[0].output(), len(run.trials[0].attempts)) == (7, 1)


def test_another_python_is_caught_before_queueing_and_a_file_still_runs_there(laptop, monkeypatch):
    Path("in_a_file.py").write_text(
        "def hiding(f): return lambda **given: f(**given)\n@hiding\ndef train(layers): return {'all': [layers]}"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(platform, "python_version", lambda: "3.99.0")  # on the laptop alone
    with pytest.raises(expman.ExpmanError, match=r"compiled by Python 3.99.0.* into a \.py file"):
        expman.run(lambda: 1, cluster="hpc")
    assert (expman.runs(), laptop.there("ls expman_runs/.jobs")) == ([], "")
    line = "run in_a_file.py:train layers=(1,2) --cluster hpc"
    assert execute(line.split(), Console(), "expman").wait().trials[0].output()["all"] == [(1, 2)]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"python": "~/no $(touch hacked) python"}, "(?s)could not start on hpc.*Set `python`"),
        (
            {"text": 'scratch = "/$UNSET/x"'},
            "scratch .* uses an environment variable that is not set",
        ),
        ({"host": "-oProxyCommand=touch hacked"}, "must be a host"),
    ],
)
def test_a_wrong_profile_names_its_setting(laptop, settings, words):
    laptop.profile(**settings)
    with pytest.raises(expman.ExpmanError, match=words):
        expman.run(lambda: 1, cluster="hpc")
    assert laptop.there("find .. -name hacked") == ""


def test_a_project_from_someone_else_starts_no_ssh_until_its_profile_is_chosen(laptop, capsys):
    run = expman.run(lambda: 1, cluster="hpc")
    laptop.hang_up()
    logins._trusted.clear()
    shutil.rmtree(Path(os.environ["XDG_STATE_HOME"]))
    laptop.round_trips = 0
    assert "expman check NAME" in run.refresh().refresh_error
    assert laptop.round_trips == 0
    execute(["check", "hpc"], Console(), "expman")
    assert "✓  ssh logs in to hpc" in capsys.readouterr().out
    assert run.wait().status == "complete"


def test_the_laptop_needs_no_posix_only_call(laptop):
    script = """
        import os, signal, sys
        import asyncio, psutil, subprocess, numpy, click, platformdirs, pydantic, tqdm  # which choose by platform
        for name in "fork getuid geteuid getsid setsid getpgid killpg pwrite pread fchmod sched_getaffinity set_blocking".split():
            delattr(os, name)
        del signal.SIGKILL, signal.SIGCHLD
        sys.modules.update(dict.fromkeys("fcntl resource pwd grp termios pty".split()))
        import jupyter_expman as expman
        import jupyter_expman.views.protocol.routes
        from jupyter_expman.commands.main import main

        def train(trial):
            trial.log(loss=1)
            return [7]

        run = expman.run(train, cluster="hpc", mode="sequential")
        assert run.trials[0].output() == [7]
        run.trials[0].restart()
        run.cancel()
        run.delete()
        sys.argv = ["expman", "check", "hpc"]
        main()
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_a_live_run_is_scored_on_the_cluster_with_no_call_from_here(laptop, tmp_path):
    def train(n, folder):
        gate(f"{folder}/gate{n}")
        return {"model": [n]}

    def test(t):
        (tmp_path / f"scored{t.params['n']}").touch()
        return 2 * t.model()[0]

    run = expman.run(train, {"n": [1, 2], "folder": [str(tmp_path)]}, cluster="hpc")
    with pytest.raises(expman.ExpmanError, match="Only jobs beside those of train/1"):
        run.evaluate(test, cluster="local")
    run.evaluate(test)
    for n in (1, 2):
        open_gate(tmp_path / f"gate{n}")
        until((tmp_path / f"scored{n}").exists)
    assert run.wait().table()["test"].tolist() == [2, 4]


def test_models_are_evaluated_on_the_cluster_and_are_sent_back_to_it_after_a_clean_up(laptop):
    def train(trial, n):
        trial.save("n.txt", str(n))
        return {"model": [n] * 100_000}

    def there(t):
        return {"sum": sum(t.model()) + int(t.files()[0].read_text()), "in": Path.cwd().name}

    def again(t):
        return {"twice": 2 * there(t)["sum"], "again_in": Path.cwd().name}

    run = expman.run(train, {"n": [1, 2]}, cluster="hpc").wait()
    run.evaluate(there)
    assert run.table()[["sum", "in"]].values.tolist() == [[100_001, "it's é"], [200_002, "it's é"]]
    assert not list(inside.stored(run).path.rglob("*.output"))
    run.download()
    run.cleanup()
    run.evaluate(again, cluster="hpc")
    until(lambda: "twice" in run.refresh().table() and run.table()["twice"].notna().all())
    assert run.table()[["twice", "again_in"]].values.tolist() == [
        [200_002, "it's é"],
        [400_004, "it's é"],
    ]


def test_the_best_are_kept_and_continued_over_there(slurm, laptop):
    def train(trial, acc, epochs=1):
        for epoch in range(trial.restore() or 0, epochs):
            trial.log(acc=acc + epoch)
            trial.checkpoint(epoch + 1)
        return {"model": [acc, epochs]}

    laptop.profile(scheduler="slurm")
    run = expman.run(train, {"acc": [1, 3, 2]}, maximize="acc", keep_best=2, cluster="hpc").wait()
    assert laptop.there("find . -name '*.output' | wc -l").strip() == "2"
    run.extend({"epochs": [2]}, top=1, from_checkpoint=True).wait()
    run.cleanup(keep_best=1)
    run.extend({"epochs": [3]}, top=1, from_checkpoint=True).wait()
    assert run.best.history()["acc"].tolist() == [3, 4, 5]
    assert (run.best.model(), run.table()["parent"].tolist()[3:]) == ([3, 3], [1, 3])
    with pytest.raises(expman.ExpmanError, match="keep_best=1"):
        run.trials[1].model()


def test_a_notebook_with_a_configuration_goes_from_the_laptop_into_a_paper(slurm, laptop, capsys):
    def told(line):
        capsys.readouterr()
        shell(f"{line} --json")
        return json.loads(capsys.readouterr().out)

    laptop.profile(scheduler="slurm")
    Path("cfg.yaml").write_text("optim: {lr: 1e-3}  # the rate\n")
    write_notebook(
        "fit.ipynb",
        "epochs = 9\nseed = 0",
        "import yaml, jupyter_expman as expman, matplotlib.pyplot as plt\n"
        "lr, trial = yaml.safe_load(open('cfg.yaml'))['optim']['lr'], expman.current_trial()",
        "for epoch in range(epochs):\n"
        "    print(f'epoch {epoch + 1} loss {(lr + seed / 100) / (epoch + 1)}')\n"
        "    trial.text('said', f'<b>{lr}', step=epoch)\n"
        "    plt.plot([lr, epoch])\n"
        "    plt.show()\n"
        "open('model.txt', 'w').write(f'{lr} {seed}')",
    )
    told(
        "run fit.ipynb optim.lr=0.2,0.4 seed=0,1 epochs=2 --config-file cfg.yaml --minimize loss "
        "--parse 'epoch {epoch} loss {loss}' --keep-best 1 --cluster hpc --pool 2"
    )
    run = expman.get("fit")
    run.evaluate(lambda t: {"saw": "".join(f.read_text() for f in t.files() if f.suffix == ".txt")})
    table = run.wait(250).table()
    assert table["loss"].tolist() == pytest.approx([0.1, 0.105, 0.2, 0.205]), run.trials[0].reason
    assert table["saw"].tolist() == ["0.2 0", "0.2 1", "0.4 0", "0.4 1"]
    assert told("show fit")["run"]["best"]["params"]["optim.lr"] == 0.2

    told("plot fit --metrics loss --over seed --x epoch --to loss.svg")
    told("export fit --to table.tex")
    assert "lr=0.4" in Path("loss.svg").read_text()
    assert r"\pm" in Path("table.tex").read_text()

    run.cleanup(keep_best=1)
    assert {"fit.ipynb", "cfg.yaml", "model.txt"} <= {file.name for file in run.best.files()}
    with pytest.raises(expman.ExpmanError, match="keep_best"):
        run.trials[3].files()
    figures = run.trials[3].figures()
    assert sorted(figures["step"]) == [0, 0, 1, 1]
    assert all(Path(path).stat().st_size for path in figures["path"])
