import os
import re
import socket
import ssl
import stat

import psutil
import pytest

import jupyter_expman as expman

from ..support import inside
from ..support.slurm import private_slurm
from ..support.waiting import gate, open_gate, until, until_status


def test_every_port_of_a_run_wants_its_tls_key_and_none_speaks_http(slurm):
    run = expman.run(lambda n: gate(), {"n": [0, 1]}, cluster="slurm", pool=2)
    until_status(run, "running", "running")
    assert len({trial.attempts[0].job_id for trial in run.trials}) == 2
    pids = [pid for job, _, _ in slurm.queue() for pid in slurm.pids(job)]
    ports = [c.laddr for c in psutil.net_connections() if c.pid in pids and c.status == "LISTEN"]
    assert len(ports) == 1  # Dask's scheduler
    keys = inside.job_folder(run).keys_dir(1)
    assert stat.S_IMODE(keys.stat().st_mode) == 0o700

    def first_reply(address, with_key):
        context = ssl.create_default_context(cafile=keys / "cert.pem")
        if with_key:
            context.load_cert_chain(keys / "cert.pem", keys / "key.pem")
        with context.wrap_socket(
            socket.create_connection(address, 30), server_hostname="dask-internal"
        ) as connection:
            return connection.recv(1)

    for address in ports:
        assert address.ip == "127.0.0.1"
        assert first_reply(address, with_key=True)  # Dask's handshake
        with pytest.raises((ssl.SSLError, ConnectionError)):
            assert first_reply(address, with_key=False)


def test_an_impossible_request_is_refused_in_slurms_words_and_leaves_nothing(slurm, project):
    for options, words in [
        ({"gpus": 9}, "--gres=gpu:9"),
        ({"queue": "nowhere"}, "nvalid partition"),
    ]:
        with pytest.raises(
            expman.ExpmanError, match="could not be queued, so nothing was started"
        ) as caught:
            expman.run(lambda: 1, cluster="slurm", **options)
        assert words in str(caught.value)
    assert (slurm.queue(), list(project.iterdir())) == ([], [])


def test_the_profile_and_dask_jobqueues_yaml_shape_both_jobs(slurm, project, tmp_path, monkeypatch):
    (tmp_path / "DASK_CONFIG").write_text(
        "jobqueue:\n  slurm:\n    memory: 24GB\n    queue: other\n    walltime: '02:00:00'"
    )
    (project / "expman.toml").write_text("""
[clusters.hpc]
scheduler = "slurm"
cores = 2
gpus = 1
interface = "lo"
job_script_prologue = ["export FROM_PROLOGUE=$(basename $PWD)"]
job_extra_directives = ["--comment=both --account=ours"]
[clusters.hpc.driver]
queue = "main"
""")
    # What Jupyter inherits from a job that it runs in, and from a user's shell.
    for name, value in {
        "SLURM_MEM_PER_CPU": "7",
        "SLURM_JOB_ID": "1",
        "SBATCH_PARTITION": "second",
        "SBATCH_TIMELIMIT": "1",
        "SBATCH_ACCOUNT": "theirs",
    }.items():
        monkeypatch.setenv(name, value)
    run = expman.run(lambda: gate() or os.environ["FROM_PROLOGUE"], cluster="hpc")
    until_status(run, "running")
    until(lambda: slurm.ids("driver", "RUNNING"))
    asked = slurm.run(
        "squeue", "--noheader", "--states=RUNNING", "--sort=-i", "--format=%P %C %m %l %b %k %a"
    )
    assert asked.replace("gres/", "gres:").splitlines() == [
        "main 1 1G 2:00:00 N/A both ours",
        "other 2 24G 2:00:00 gres:gpu:1 both ours",
    ]
    open_gate()
    assert run.wait().trials[0].output() == "project"


def test_the_yamls_prologue_and_skipped_directives_count_as_a_profiles_do(slurm, tmp_path, capsys):
    (tools := tmp_path / "tools").mkdir()
    (tools / "sim").write_text("#!/bin/sh\necho energy 3\n")
    (tools / "sim").chmod(0o755)
    (tmp_path / "DASK_CONFIG").write_text(f"""
jobqueue:
  slurm:
    job-script-prologue: ["export PATH={tools}:$PATH"]
    job-directives-skip: ["--no-requeue"]
""")
    run = expman.run(expman.command(["sim"]), parse="energy {energy}", cluster="slurm")
    assert "job_script_prologue may fix this" in capsys.readouterr().err
    assert "Requeue=1" in slurm.run("scontrol", "show", "job", run.job_ids[0])
    assert run.wait().trials[0].metrics == {"energy": 3}


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        (
            "job_script_prologue = ['echo no such module; exit 1']\ndriver.job_script_prologue = []",
            "workers cannot start.*\nno such module",
        ),
        (
            "job_script_prologue = ['echo no such module; exit 1']",
            "Job .* could not start.*\nno such module",
        ),
        ("interface = 'ib9'", "cannot use interface 'ib9'"),
    ],
)
def test_jobs_that_cannot_start_end_the_run_with_their_own_words(slurm, project, profile, words):
    (project / "expman.toml").write_text(f"[clusters.slurm]\n{profile}")
    run = expman.run(lambda: gate() or 1, cluster="slurm").wait()
    open_gate()
    assert run.status == "error"
    assert re.search(words, run.reason), run.reason
    until(lambda: not slurm.queue())
    (project / "expman.toml").unlink()
    assert run.resume().wait().trials[0].output() == 1


def test_a_job_that_is_lost_as_it_starts_is_not_said_to_need_a_fix(project, monkeypatch):
    (project / "expman.toml").write_text(
        "[clusters.slurm]\nallocation = 'single'\nqueue = 'second'\n"
        f"job_script_prologue = ['echo loading modules; touch {project}/loading; sleep 300']"
    )
    with private_slurm() as slurm:
        monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        run = expman.run(lambda: 1, cluster="slurm")
        until((project / "loading").exists)
        slurm.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=power")
        assert run.wait().status == "interrupted", run.reason
    assert "its node failed, and no other job took over. Resume" in run.reason


def test_workers_are_released_as_the_sweep_drains(slurm):
    run = expman.run(lambda n: gate(f"gate{n}"), {"n": [0, 1]}, cluster="slurm", pool=5)
    until_status(run, "running", "running")
    assert len(slurm.ids("worker", "RUNNING")) == 2
    open_gate("gate0")
    until(lambda: slurm.ids("worker", "RUNNING") == [run.trials[1].attempts[0].job_id])
    run.cancel()


@pytest.mark.parametrize(
    "wrapper",
    [
        'echo "Welcome to cluster 2000"; "$REAL" "$@"; echo "You have used 17 hours"',
        '"$REAL" "$@" >/dev/null; case "$1" in --test-only) ;; *) echo "Socket timed out" >&2; exit 1;; esac',
    ],
)
def test_an_sbatch_that_prints_banners_or_times_out_starts_each_job_once(slurm, wrap, wrapper):
    wrap("sbatch", wrapper)
    run = expman.run(lambda: gate(), cluster="slurm")
    until_status(run, "running")
    assert sorted(run.job_ids) == sorted(job for job, _, _ in slurm.queue())
    assert len(run.job_ids) == 3
    run.cancel()


def test_a_running_sweep_waits_out_a_limit_on_submissions(slurm, wrap, project):
    refusals = project / "refusals"
    wrap(
        "sbatch",
        f'[ -e {refusals} ] && echo >>{refusals} && echo "QOSMaxSubmitJobPerUserLimit" >&2 && exit 1; exec "$REAL" "$@"',
    )
    (project / "expman.toml").write_text("[clusters.slurm]\npoll = '2s'")
    run = expman.run(lambda n: gate(), {"n": range(2)}, cluster="slurm", pool=1)
    until_status(run, "running", "queued")
    refusals.touch()
    run.scale(pool=2)
    until(lambda: len(refusals.read_text()) >= 2)
    assert len(run.refresh().job_ids) == 3
    refusals.unlink()
    until_status(run, "running", "running")
    run.cancel()
