"""PBS's replies, as recorded from a real server. test_contract.py runs on a live one, if there is one."""

import json
import shlex
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import pbs
from jupyter_expman.clusters.schedulers.base import JobState, SchedulerError, look_up
from jupyter_expman.clusters.schedulers.batch import Node, Sharing, UnknownReplyError

REPLIES = json.loads((Path(__file__).parents[1] / "data" / "openpbs-replies.json").read_text())[
    "replies"
]


@pytest.fixture
def replay(wrap):
    def replay(command, case):
        reply = REPLIES[case]
        wrap(
            command,
            f"printf %s {shlex.quote(reply['stdout'])}; printf %s {shlex.quote(reply['stderr'])} >&2; exit {reply['exit']}",
        )

    return replay


@pytest.mark.parametrize(
    ("case", "state"),
    [
        ("running", JobState.RUNNING),
        ("queued, can never run", JobState.PENDING),
        ("held by a dependency", JobState.PENDING),
        ("finished, exit 0", JobState.COMPLETED),
        ("finished, exit 3", JobState.FAILED),
        ("deleted while running", JobState.CANCELED),
        ("deleted while queued", JobState.CANCELED),
        ("walltime exceeded", JobState.TIMEOUT),
    ],
)
def test_each_recorded_status_reads_right(case, state):
    assert [job.state for job in pbs.Pbs().parse(REPLIES[case]["stdout"])] == [state]


def test_a_wrapped_comment_is_joined_and_time_left_is_worked_out():
    (waiting,) = pbs.Pbs().parse(REPLIES["queued, can never run"]["stdout"])
    assert (waiting.id, waiting.why_pending) == (
        "1003",
        "Can Never Run: Insufficient amount of resource: ncpus (R: 99 A: 16 T: 16)",
    )
    assert pbs.Pbs().parse(REPLIES["finished, exit 0"]["stdout"])[0].time_left_s == 299


@pytest.mark.parametrize(
    ("case", "is_never"),
    [
        ("can never run", True),
        ("no node has a GPU", True),
        ("too much memory", True),
        ("a file system is away", False),
        ("a licence is away", False),
        ("too few nodes", False),
    ],
)
def test_can_never_run_is_believed_only_of_the_nodes_hardware(case, is_never):
    (job,) = pbs.Pbs().parse(REPLIES[f"queued, {case}"]["stdout"])
    assert job.why_pending.startswith("Can Never Run")
    assert bool(pbs.Pbs().why_never(job.why_pending)) is is_never


def test_a_job_that_is_listed_in_another_form_does_not_pass_for_gone(replay, wrap):
    replay("qselect", "select by name")
    wrap("qstat", "echo '1002.pbs1  expman-a-worker  user  00:00:01 R workq'")
    with pytest.raises(UnknownReplyError, match="qstat"):
        pbs.Pbs().jobs()


@pytest.mark.parametrize(("dialect", "options"), [(pbs.Pbs, "-f -E"), (pbs.Torque, "-f")])
def test_all_jobs_are_asked_about_in_one_request_where_qstat_can(wrap, dialect, options):
    wrap("qselect", "echo 1.pbs1; echo 2.pbs1")
    wrap("qstat", 'echo "$*" >>asked')
    dialect().jobs()
    assert Path("asked").read_text() == f"{options} 1.pbs1 2.pbs1\n"


def test_jobs_that_have_just_ended_do_not_spoil_a_listing_or_a_cancel(replay, monkeypatch):
    monkeypatch.setattr(pbs, "NAME_PREFIX", "sweep-")
    replay("qselect", "select by name")
    replay("qstat", "several ids without history: running, finished, unknown")
    assert [(job.id, job.state) for job in pbs.Pbs().jobs()] == [("1002", JobState.RUNNING)]
    for case in ("delete a finished job", "delete an unknown job", "delete an exiting job"):
        replay("qdel", case)
        pbs.Pbs().cancel(["1000"])
    replay("qdel", "unknown queue")
    with pytest.raises(SchedulerError):
        pbs.Pbs().cancel(["1000"])


@pytest.mark.parametrize(
    "case",
    ["unknown id", "history off: a running job asked with -x", "history off: a finished job"],
)
def test_with_no_history_a_jobs_end_is_unknown(replay, case):
    replay("qstat", case)
    assert look_up(pbs.Pbs(), [], {"1000": "name"})[0].state is JobState.GONE


@pytest.mark.parametrize(
    ("code", "state"),
    [
        (0, JobState.COMPLETED),
        (-11, JobState.TIMEOUT),
        (-10, JobState.OUT_OF_MEMORY),
        (271, JobState.CANCELED),
        (3, JobState.FAILED),
    ],
)
def test_torques_exit_codes_read_as_its_manual_says(code, state):
    text = f"Job Id: 179.host\n    Job_Name = x\n    job_state = C\n    exit_status = {code}\n"
    assert [job.state for job in pbs.Torque().parse(text)] == [state]


@pytest.mark.parametrize(
    ("scheduler", "directive"),
    [
        ("pbs", "#PBS -l select=1:ncpus=2:ngpus=1:mem=24576mb"),
        ("torque", "#PBS -l nodes=1:ppn=2:gpus=1,mem=24576mb"),
    ],
)
def test_a_refusal_shows_qsubs_words_and_the_script_in_the_sites_dialect(
    replay, project, scheduler, directive
):
    replay("qsub", "gpus where the site defines none")
    (project / "expman.toml").write_text(f'[clusters.hpc]\nscheduler = "{scheduler}"')
    with pytest.raises(expman.ExpmanError, match="qsub: Unknown resource: ngpus") as caught:
        expman.run(lambda: 1, cluster="hpc", cores=2, gpus=1, memory="24GB", walltime="1-12:00:00")
    assert {directive, "#PBS -l walltime=36:00:00"} <= set(str(caught.value).splitlines())
    assert not (project / "expman_runs").exists()


def test_queues_are_discovered(replay):
    replay("qstat", "queues")
    assert pbs.Pbs().queues() == [("workq", "up", "", "")]


def test_a_per_job_that_fits_no_host_is_refused_though_pbs_would_queue_it(replay, wrap, project):
    replay("qstat", "queues")
    vnode = "     resources_available.host = a\n     resources_available.ncpus = 8\n     resources_available.ngpus = 2\n"
    wrap("pbsnodes", f"echo 'a[0]\n{vnode}\na[1]\n{vnode}'")
    (project / "expman.toml").write_text('[clusters.hpc]\nscheduler = "pbs"')
    with pytest.raises(
        expman.ExpmanError, match="per_job=5 fits no node: the largest node has room for 4"
    ):
        expman.run(lambda n: n, {"n": range(8)}, cluster="hpc", gpus=1, per_job=5)


WHOLE_NODE = REPLIES["nodes that are given whole"]["stdout"]


@pytest.fixture
def survey(wrap):
    def survey(nodes, of_queue="", **settings):
        server, queues = (
            shlex.quote(REPLIES[case]["stdout"].rstrip()) for case in ("server", "queues")
        )
        wrap(
            "qstat",
            f'case "$1" in -B) echo {server};; *) echo {queues}; echo "    {of_queue}";; esac',
        )
        wrap("pbsnodes", f"printf %s {shlex.quote(nodes)}")
        return pbs.Pbs().survey(settings)

    return survey


@pytest.mark.parametrize(
    ("policy", "place", "sharing"),
    [
        ("force_exclhost", "shared", Sharing.WHOLE),
        ("force_excl", "free", Sharing.WHOLE),
        ("default_excl", "free", Sharing.WHOLE),
        ("default_exclhost", "scatter:shared", Sharing.SHARED),
        ("default_shared", "free", Sharing.SHARED),
        ("default_shared", "scatter:excl", Sharing.WHOLE),
        ("ignore_excl", "excl", Sharing.SHARED),
    ],
)
def test_a_nodes_sharing_and_a_jobs_place_decide_together(survey, policy, place, sharing):
    nodes = WHOLE_NODE.replace("force_exclhost", policy)
    asked = survey(nodes, job_extra_directives=[f"-l place={place}"])
    by_default = survey(nodes, f"resources_default.place = {place}")
    assert asked == by_default
    assert (asked.sharing, asked.nodes, asked.doubts) == (sharing, (Node(16, 24102, 4),), ())


def test_whole_virtual_nodes_are_not_a_whole_host(survey):
    vnode = WHOLE_NODE.replace("force_exclhost", "force_excl").removeprefix("pbs1")
    site = survey(f"pbs1[0]{vnode}pbs1[1]{vnode}")
    assert (site.sharing, site.nodes) == (Sharing.EITHER, (Node(32, 48204, 8),))


@pytest.mark.parametrize(
    ("of_node", "of_queue"),
    [("queue = workq", ""), ("resources_available.Qlist = debug,big", "default_chunk.Qlist = big")],
)
def test_only_the_queues_own_nodes_count(survey, of_node, of_queue):
    other = WHOLE_NODE.replace("pbs1", "pbs2").replace("force_exclhost", "default_shared")
    assert survey(WHOLE_NODE + other).sharing is Sharing.EITHER
    assert (
        survey(f"{WHOLE_NODE.rstrip()}\n     {of_node}\n\n{other}", of_queue).sharing
        is Sharing.WHOLE
    )


def test_a_routing_queues_jobs_may_get_the_nodes_of_other_queues(survey):
    attached = f"{WHOLE_NODE.rstrip()}\n     queue = large\n\n"
    other = WHOLE_NODE.replace("pbs1", "pbs2").replace("force_exclhost", "default_shared")
    assert survey(attached + other).sharing is Sharing.SHARED
    assert survey(attached + other, "queue_type = Route").sharing is Sharing.EITHER


def test_nodes_that_are_not_understood_are_not_taken_for_shared(survey):
    site = survey(WHOLE_NODE.replace("force_exclhost", "force_exclrack"))
    assert (site.sharing, "sharing = force_exclrack" in site.doubts[0]) == (Sharing.EITHER, True)
    with pytest.raises(UnknownReplyError, match="pbsnodes"):
        survey("vnode  state  ncpus\npbs1   free   16\n")
