import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.manager.sync import download

from ...support import inside
from ...support.jupyter import Server
from ...support.kernel import started_kernel
from ...support.waiting import gate, open_gate, until

BUSY_KERNEL = """
def train(trial, n):
    for step in range(50):
        trial.log(x=step)
    return [n]

mine = [expman.run(train, {"n": range(4)}, cluster="local", again=True) for _ in range(3)]
for run in mine + expman.runs():
    run.wait()
    while True:
        try:
            run.download()
            run.cleanup()
            break
        except expman.ExpmanError as error:
            assert "is under way" in str(error), error
"""


def test_two_kernels_and_the_server_share_a_project(project, tmp_path):
    with (
        Server(project, tmp_path / "jupyter") as server,
        started_kernel(project) as a,
        started_kernel(project) as b,
        ThreadPoolExecutor() as pool,
    ):
        cells = [pool.submit(kernel.run, BUSY_KERNEL) for kernel in (a, b)]
        while not all(cell.done() for cell in cells):
            assert server.request("expman/v1/refresh", {})[0] == 200
            listed = server.request("expman/v1/runs")[1]["experiments"]
            for run in (run for experiment in listed for run in experiment["runs"]):
                assert run["status"] in ("queued", "running", "complete")
                assert server.request("expman/v1/download", {"run": run["id"]})[0] == 200
                status, reply = server.request("expman/v1/cleanup", {"run": run["id"]})
                assert (
                    status == 200
                    or "is still" in reply["message"]
                    or "is under way" in reply["message"]
                )
        for cell in cells:
            cell.result()
    assert [run.id for run in expman.runs()] == [f"train/{n}" for n in range(1, 7)]
    for run in expman.runs():
        assert [trial.output() for trial in run.trials] == [[0], [1], [2], [3]]
        assert run.curves()["value"].tolist() == list(range(50)) * 4
    assert list(Path("expman_runs/.jobs").iterdir()) == []


def test_many_resumes_at_once_start_one_driver():
    def train():
        assert Path("mended").exists()
        gate()

    run = expman.run(train, cluster="local").wait()
    Path("mended").touch()
    code = (
        "import jupyter_expman as e; run = e.get('train'); print(flush=True); input(); run.resume()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    clients = [subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) for _ in range(4)]
    for client in clients:
        client.stdout.readline()
    for client in clients:
        os.write(client.stdin.fileno(), b"\n")
    errors = sorted(client.communicate()[1] for client in clients)
    assert errors[0] == ""
    assert all("somewhere else just now" in error or "is still" in error for error in errors[1:])
    open_gate()
    assert [attempt.status for attempt in run.wait().trials[0].attempts] == ["error", "complete"]
    assert inside.stored(run).chapters() == [1, 2]
    assert inside.job_folder(run).generations(2) == [0, 1]


def test_clean_up_cannot_delete_what_is_being_downloaded():
    run = expman.run(lambda: bytes(5 << 20), cluster="local").wait()
    refusals = []

    def try_clean_up(done, total):
        with pytest.raises(
            expman.ExpmanError, match="A download from lambda/1 is under way"
        ) as caught:
            run.cleanup(force=True)
        refusals.append(caught.value)

    download.download(inside.stored(run), progress=try_clean_up)
    assert len(refusals) > 1
    run.cleanup()
    assert len(run.trials[0].output()) == 5 << 20


def test_a_download_that_was_killed_does_not_block_clean_up():
    run = expman.run(lambda: [1], cluster="local").wait()
    code = (
        "import os, jupyter_expman as e; from jupyter_expman.manager.sync.download import download;"
        "download(e.get('lambda')._folder, progress=lambda *_: os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -9
    with pytest.raises(expman.ExpmanError, match="trial 0: output"):
        run.cleanup()
    assert run.trials[0].output() == [1]


def test_a_waiting_run_goes_on_when_its_client_is_killed():
    Path("train.py").write_text(
        "import os, time\ndef train():\n    while not os.path.exists('gate'): time.sleep(0.05)\n    return 5"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "jupyter_expman", "run", "train.py:train"], start_new_session=True
    ) as client:
        until(lambda: expman.runs() and expman.get("train").status == "running")
        os.killpg(client.pid, 9)
    open_gate()
    assert expman.get("train").wait().trials[0].output() == 5
