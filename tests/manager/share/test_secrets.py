"""What was private stays so: on the disk, in an archive and in a report."""

import json
import os
import stat
import subprocess
import zipfile
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.metrics.reader import read_history
from jupyter_expman.store import permissions, private

from ...support import inside
from ...support.commands import shell, write

SECRET = "Zq5 not real 81".replace(" ", "-")  # this file is frozen with the functions in it


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def exported(run, options=""):
    """Return the names of the archive's files that hold the secret."""
    shell(f"export {run.id} --to ../run.zip {options}")
    with zipfile.ZipFile("../run.zip") as zipped:
        return [name for name in zipped.namelist() if SECRET.encode() in zipped.read(name)]


def imported(monkeypatch, run):
    Path("../colleague").mkdir()
    monkeypatch.chdir("../colleague")
    shell("import ../run.zip")
    return expman.get(run.id)


def open_files(*folders):
    """Return those that hold the secret, and whose own mode lets others read them."""
    paths = (path for folder in folders for path in files.walk(Path(folder)))
    return [p.name for p in paths if SECRET.encode() in p.read_bytes() and p.stat().st_mode & 0o044]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_launchs_secrets_reach_its_trials_and_nobody_else(cluster, tmp_path, capsys):
    prologue = ["export MODEL_SIZE=large", f"export HF_TOKEN={SECRET}", f"true login {SECRET}"]
    profile = {
        "scheduler": json.dumps(cluster),
        "scratch": json.dumps(str(tmp_path / "scratch")),
        "env": f'{{WANDB_API_KEY = "{SECRET}", LABEL_KEY = "fine"}}',
        **({"job_script_prologue": json.dumps(prologue)} if cluster != "local" else {}),
    }
    write({"expman.toml": "[clusters.c]\n" + "".join(f"{k} = {v}\n" for k, v in profile.items())})

    def train():
        assert Path("again").exists() or Path("again").touch()
        return [len(os.environ[name]) for name in ("WANDB_API_KEY", "DATABASE_URL")]

    url = f"postgres://me:{SECRET}@db.invalid/x"
    notify = ["sh", "-c", "echo ${#0} >>told", f"https://x.invalid/{SECRET}"]
    run = expman.run(train, cluster="c", env={"DATABASE_URL": url}, notify=notify).wait()
    assert run.resume().wait().trials[0].output() == [len(SECRET), len(url)]
    assert Path("told").read_text().split()[0] == str(len(notify[-1]))
    assert open_files("expman_runs", tmp_path / "scratch", tmp_path / "XDG_STATE_HOME") == []
    assert exported(run) == []
    assert "secret: DATABASE_URL, WANDB_API_KEY, notify" in capsys.readouterr().out
    launch = inside.state(run).launch
    assert launch.env == {"LABEL_KEY": "fine"}
    if cluster != "local":
        shown = ["export MODEL_SIZE=large", "export HF_TOKEN=…", "true …"]
        assert launch.profile["job_script_prologue"] == shown


def test_the_receiver_is_told_which_settings_an_archive_lacks(monkeypatch, capsys):
    run = expman.run(lambda: 1 / 0, experiment="a", env={"HF_TOKEN": SECRET})
    assert exported(run) == []
    imported(monkeypatch, run).resume()
    assert "only the user who submitted the run has them: HF_TOKEN" in capsys.readouterr().err


def test_a_private_file_in_an_archive_cannot_name_a_command(monkeypatch):
    run = expman.run(lambda: 1, experiment="a", notify="true")
    with monkeypatch.context() as patch:
        patch.setattr(private, "FILE", "another")  # so that the export keeps it
        shell("export a --to ../run.zip")
    assert "launches/1/private.json" in zipfile.ZipFile("../run.zip").namelist()
    assert not list(inside.stored(imported(monkeypatch, run)).path.rglob(private.FILE))


def test_a_job_folder_on_scratch_is_as_closed_as_the_project(project, tmp_path, monkeypatch):
    write({"expman.toml": f'[clusters.local]\nscratch = "{tmp_path}/scratch"'})
    project.chmod(0o700)
    closed = expman.run(lambda: 1, experiment="a", cluster="local").wait()
    monkeypatch.setattr(
        permissions, "admitted_to", lambda _: files.OPEN
    )  # pytest's folder is closed
    shared = expman.run(lambda: 2, experiment="b", cluster="local").wait()
    assert [mode_of(inside.job_folder(run).path) for run in (closed, shared)] == [0o700, 0o755]


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_a_key_file_is_not_exported_and_the_receiver_uses_their_own(monkeypatch, capsys, mode):
    source = "import json\nprint(len(json.load(open('login.json'))['private_key']), open('cfg.yaml').read())"
    write(
        {"train.py": source, "login.json": json.dumps({"private_key": SECRET}), "cfg.yaml": "a: 1"}
    )
    Path("login.json").chmod(mode)
    run = shell("run train.py")
    assert len(exported(run, "--unmask login.json")) == 1
    assert exported(run) == []
    assert "private or hold a secret: login.json." in capsys.readouterr().out
    (trial,) = (got := imported(monkeypatch, run)).trials
    write({"login.json": '{"private_key": "own"}'})
    trial.restart()
    assert got.wait().trials[0].logs().endswith("3 a: 1\n")


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_a_module_of_keys_that_the_function_never_uses_is_not_exported(kernel, monkeypatch, mode):
    write({"my_keys.py": f"OPENAI_API_KEY = {SECRET!r}"})
    Path("my_keys.py").chmod(mode)
    kernel.run("import jupyter_expman as expman, my_keys\ndef f(): return 1\nexpman.run(f)")
    run = expman.get("f")
    assert exported(run) == []
    assert bool(open_files("expman_runs")) == (mode == 0o644)
    (got := imported(monkeypatch, run)).trials[0].restart()
    assert [attempt.status for attempt in got.wait().trials[0].attempts] == ["complete"] * 2


def test_a_secret_parameter_closes_the_run_and_is_masked_in_its_archive(monkeypatch):
    def train(trial, k, password):
        print("logging in with", password)
        trial.save("config.json", trial.params)
        trial.save("scores.json", [k])
        trial.log(score=k)
        subprocess.run(["test", str(k), "=", "1" if k == 1 else password], check=True)

    run = expman.run(train, {"k": [1, 2], "password": SECRET})
    run.extend({"k": [3]})
    assert mode_of(inside.stored(run).path) == 0o700
    assert "run.json" in exported(run, "--unmask password")
    assert exported(run) == []
    got = imported(monkeypatch, run)
    assert got.table()[["k", "password", "score"]].to_numpy().tolist() == [
        [k, "…", k] for k in (1, 2, 3)
    ]
    assert [trial.status for trial in got.trials] == ["complete", "error", "error"]
    assert [path.name for path in got.trials[0].files()] == ["scores.json"]
    assert got.trials[0].logs() == f"logging in with {'*' * len(SECRET)}\n"


def test_a_secret_in_a_large_or_compressed_file_or_in_an_info_is_not_exported(monkeypatch):
    def train(trial, password):
        import bz2
        import gzip
        import lzma

        text = f"{'padding ' * 50}{password}".encode()
        Path(trial.dir, "large.bin").write_bytes(
            bytes((17 << 20) - 395) + text
        )  # across two blocks
        for name, form in {"a.gz": gzip, "a.bz2": bz2, "a.xz": lzma}.items():
            Path(trial.dir, name).write_bytes(form.compress(text))
        Path(trial.dir, "cut.gz").write_bytes(gzip.compress(text)[:-8])
        Path(trial.dir, "harmless.gz").write_bytes(gzip.compress(b"no secret")[:-3])
        with zipfile.ZipFile(Path(trial.dir, "a.npz"), "w", zipfile.ZIP_DEFLATED) as zipped:
            zipped.writestr("a", text)
        with zipfile.ZipFile(Path(trial.dir, "nested.zip"), "w") as zipped:
            zipped.writestr("a.gz", gzip.compress(text))
        trial.info(login=f"as me, with {password}")
        trial.log(score=1)

    run = expman.run(train, {"password": SECRET})
    assert exported(run) == []
    got = imported(monkeypatch, run)
    assert [path.name for path in got.trials[0].files()] == ["harmless.gz"]
    history = read_history(inside.stored(got), 0, 1)
    assert (history.info, history.damaged) == ({"login": f"as me, with {'*' * len(SECRET)}"}, False)
    assert got.trials[0].history()["score"].tolist() == [1]


def test_a_secret_in_the_source_is_not_exported_nor_run_as_a_mask(monkeypatch, capsys):
    write(
        {
            "train.py": f"import os\nkey = os.getenv('API_KEY') or {SECRET!r}\nprint('score', len(key))"
        }
    )
    Path("train.py").write_text(Path("train.py").read_text().replace("key", "api_key"))
    run = shell("run train.py --parse 'score {score}'")
    assert exported(run) == []
    assert "must give the function again" in capsys.readouterr().out
    got = imported(monkeypatch, run)
    assert got.trials[0].metrics == {"score": len(SECRET)}
    with pytest.raises(expman.ExpmanError, match="held a secret.* Give the function again"):
        got.trials[0].restart()


@pytest.mark.parametrize("padding", [0, 125, 400])
def test_a_secret_that_only_the_trial_knows_is_not_in_its_reason(padding):
    write({".env": SECRET})

    def train(padding):
        db_password = Path(".env").read_text()
        raise OSError(f"{'x' * padding} refused {db_password} {'y' * 2 * padding}")

    run = expman.run(train, {"padding": padding})
    run.report(html="r.html")
    (trial,) = run.trials
    assert "refused …" in trial.error
    assert "Zq5" not in trial.reason + trial.error + trial.logs() + Path("r.html").read_text()


@pytest.mark.parametrize(
    "line", ['os.environ.get("DB_PASSWORD", "Zq5{}")', 'dsn = "host=db password=Zq5{}"']
)
def test_a_report_masks_source_and_its_differences(line):
    for n in (1, 2):
        write({"train.py": f"import os\n{line.format(n)}\n"})
        shell("run train.py")
    bundle = expman.compare("train/1", "train/2").report()._repr_mimebundle_()
    assert line.replace("Zq5{}", "…")[-12:-2] in bundle["text/html"].replace("&quot;", '"')
    assert "Zq5" not in json.dumps(bundle)


def test_a_secret_that_the_function_has_captured_closes_the_run_and_is_not_exported(kernel, capsys):
    write({".env": SECRET})
    kernel.run(
        "import jupyter_expman as expman\nDB_PASSWORD = open('.env').read()\n"
        "def f():\n    raise OSError(['login', DB_PASSWORD])\nexpman.run(f)"
    )
    run = expman.get("f")
    assert run.trials[0].reason == "OSError: ['login', '…']"
    assert mode_of(inside.stored(run).path) == 0o700
    assert exported(run) == []
    assert "masked: DB_PASSWORD" in capsys.readouterr().out
    assert exported(run, "--unmask DB_PASSWORD") == ["code/1/function.pkl"]
