"""Each release's replies read the same. `make sites` also asks its own Slurm for them anew."""

import functools
import json
import re
import shlex
from types import SimpleNamespace

import pytest

from jupyter_expman.clusters import job_sizes
from jupyter_expman.clusters.schedulers import SCHEDULERS
from jupyter_expman.clusters.schedulers.base import JobState
from jupyter_expman.clusters.schedulers.batch import Node, Sharing, UnknownReplyError
from jupyter_expman.clusters.schedulers.slurm import listings, steps, survey

from ..support import slurm_replies

SLURM = SCHEDULERS["slurm"]
RECORDED = {path.stem: json.loads(path.read_text()) for path in slurm_replies.FOLDER.iterdir()}
NODE = Node(16, 64000, 4)
live = functools.cache(slurm_replies.record)


@pytest.fixture(
    params=["22.05", "24.11", "26.05", pytest.param("live", marks=pytest.mark.slow_site)]
)
def replies(request):
    return live() if request.param == "live" else RECORDED[request.param]


def changed(replies, case, pattern, new):
    text, count = re.subn(pattern, new, replies[case])
    assert count
    return replies | {case: text}


def site_of(replies, *directives, **settings):
    settings |= {"job_extra_directives": directives}
    return survey.read(settings, replies.__getitem__)


@pytest.mark.parametrize(
    ("queue", "directive", "sharing", "nodes"),
    [
        (None, "", Sharing.SHARED, []),
        ("user", "", Sharing.SHARED, []),
        ("forced", "", Sharing.SHARED, []),
        ("shared", "--exclusive=user", Sharing.SHARED, []),
        ("whole", "", Sharing.WHOLE, [NODE]),
        (None, "--exclusive", Sharing.WHOLE, [NODE]),
        (None, "-p whole", Sharing.WHOLE, [NODE]),
        ("shared,whole", "", Sharing.EITHER, [NODE]),
        ("system", "", Sharing.WHOLE, [Node(12, 60000, 4)]),
        ("capped", "", Sharing.WHOLE, [Node(8, 32000, 4)]),
        ("whole", "--hint=nomultithread", Sharing.WHOLE, [Node(8, 64000, 4)]),
    ],
)
def test_a_partition_says_how_much_of_a_node_a_job_gets(replies, queue, directive, sharing, nodes):
    site = site_of(replies, directive, queue=queue)
    assert (site.sharing, list(site.nodes), site.doubts) == (sharing, nodes, ())


@pytest.mark.parametrize(
    ("release", "sharing"), [("24.11", Sharing.EITHER), ("26.05", Sharing.WHOLE)]
)
def test_a_job_that_keeps_others_from_its_block_fills_its_node(release, sharing):
    site = site_of(RECORDED[release], queue="block")
    assert (site.sharing, site.nodes, site.doubts) == (sharing, (NODE,), ())


def test_with_no_default_partition_a_job_may_go_to_any(replies):
    replies = changed(replies, "partition", "Default=YES", "Default=NO")
    assert site_of(replies).sharing is Sharing.EITHER
    site = site_of(replies, "--exclusive")
    assert (site.sharing, min(site.nodes)) == (Sharing.WHOLE, Node(8, 32000, 4))


def test_only_gpus_of_the_kind_count(replies):
    counts = [
        site_of(replies, queue="whole", gpu_kind=kind).nodes[0].gpus for kind in ("a100", "h100")
    ]
    assert counts == [4, 0]


def test_cores_that_are_kept_for_gpus_are_not_counted_for_a_job_without(replies):
    replies = changed(replies, "node", " State=", " RestrictedCoresPerGPU=1(0-3) State=")
    assert [site_of(replies, queue="whole", gpus=n).nodes[0].cores for n in (0, 1)] == [8, 16]


def test_a_grace_time_is_noticed(replies):
    assert [site_of(replies, queue=name).warns_steps for name in ("shared", "grace")] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("case", "pattern", "new", "named"),
    [
        ("partition", r"OverSubscribe=NO", "OverSubscribe=SOCKET", "OverSubscribe=SOCKET"),
        ("partition", r"OverSubscribe=NO", "", "no OverSubscribe"),
        ("partition", r" Exclusive(User)?=NO", " Exclusive=RACK", "Exclusive=RACK"),
        ("partition", r" Exclusive(User)?=NO", " Sole=NODE", "no Exclusive"),
        ("config", "select/cons_tres", "select/new", "SelectType=select/new"),
    ],
)
def test_an_unknown_policy_is_named_and_wastes_nothing_either_way(
    replies, case, pattern, new, named
):
    site = site_of(changed(replies, case, pattern, new))
    (doubt,) = site.doubts
    assert named in doubt
    asked = {}
    for pool in (1, 8):
        wish = job_sizes.Wish(pool, may_grow=False, trials=8, ranks=1, is_single=False)
        size = job_sizes.size({"cores": 1, "gpus": 1}, site, wish, cores_are_given=False)
        asked[pool] = size.per_job, size.request.gpus
    assert asked == {1: (1, 1), 8: (4, 4)}


@pytest.mark.parametrize(
    ("case", "pattern", "new"),
    [
        ("partition", "PartitionName=", "Partition: "),
        ("node", "NodeName=", "Node: "),
        ("node", "RealMemory=", "Memory="),
        ("node", "gpu:a100:4", "gpu:a100=4"),
    ],
)
def test_nodes_of_unknown_size_are_an_error(replies, case, pattern, new):
    with pytest.raises(UnknownReplyError, match=f"scontrol show {case}"):
        site_of(changed(replies, case, pattern, new), queue="whole")


@pytest.mark.parametrize(
    ("release", "own", "added"),
    [
        ("22.05", "", ()),
        ("24.11", "", ("--oom-kill-step=0",)),
        ("26.05", "", ("--oom-kill-step=0",)),
        ("26.05", "--oom-kill-step=1", ()),
    ],
)
def test_a_job_is_spared_the_oom_kill_of_its_step_where_the_site_has_that(release, own, added):
    assert site_of(RECORDED[release], own).directives == added


@pytest.mark.parametrize(
    ("offered", "own", "has_ranks", "added", "lacking"),
    [
        ("job_vni=user,single_node_vni=user", "", True, "single_node_vni,job_vni", ""),
        ("job_vni,single_node_vni=user", "--network=depth=4", True, "depth=4,single_node_vni", ""),
        ("vnis=1-9,job_vni=all,single_node_vni", "", True, "", ""),
        ("job_vni=user,single_node_vni=user", "", False, "", ""),
        ("job_vni=user,single_node_vni=user", "--network=no_vni", True, "", ""),
        ("job_vni=none,single_node_vni=user", "", True, "", "job_vni"),
    ],
)
def test_ranks_ask_for_the_common_slingshot_network_that_the_site_offers(
    offered, own, has_ranks, added, lacking
):
    replies = changed(RECORDED["22.05"], "config", "(SwitchType +=).*", r"\1 switch/hpe_slingshot")
    replies = changed(replies, "config", "(SwitchParameters +=).*", rf"\1 {offered}")
    site = site_of(replies, own, has_ranks=has_ranks)
    assert site.directives == (f"--network={added}",) * bool(added)
    assert [f"offer {lacking}," in doubt for doubt in site.doubts] == [True] * bool(lacking)


def test_a_rank_uses_the_slingshot_network_of_its_job_and_not_of_its_step():
    launch = SimpleNamespace(cores=1, gpus=1, gpu_sharers=0, per_job=1, ranks=2)
    assert (
        steps.trial_variables({"SLINGSHOT_VNIS": "1031,1024"}, launch)["SLINGSHOT_VNIS"] == "1024"
    )


@pytest.mark.parametrize(
    ("case", "gres"),
    [
        ("variables, 1 GPU a task", ["gpu:4", "gpu:2"]),
        ("variables, 2 a100 a task", ["gpu:a100:4", "gpu:a100:2"]),
    ],
)
def test_a_step_asks_for_all_of_its_nodes_gpus_and_inherits_no_request(replies, case, gres):
    for node, expected in enumerate(gres):
        assert {f"--nodelist=n{node + 1}", f"--gres={expected}"} <= {
            *steps.starter(replies[case], node)
        }
    assert [
        name for name in steps.environment(replies[case]) if re.search("PER_TASK|BIND", name)
    ] == []


@pytest.mark.parametrize(
    "per_task", ["gres:gpu:a100:2", "cpu:2,gres/gpu:a100:2", "license/gpu=9,gres/gpu:a100=2"]
)
def test_the_spellings_of_the_releases_between_are_read_too(per_task):
    variables = RECORDED["26.05"]["variables, 2 a100 a task"] | {"SLURM_TRES_PER_TASK": per_task}
    assert "--gres=gpu:a100:4" in steps.starter(variables, 0)


@pytest.mark.parametrize(
    "unknown", [{"SLURM_TRES_PER_TASK": "gres/gpu=two"}, {"SLURM_TASKS_PER_NODE": "4"}]
)
def test_no_step_is_started_on_variables_that_are_not_understood(unknown):
    with pytest.raises(UnknownReplyError):
        steps.starter(RECORDED["26.05"]["variables, 1 GPU a task"] | unknown, 0)


def test_a_jobs_first_node_is_the_one_that_runs_its_script():
    variables = {
        "SLURM_JOB_NODELIST": "a[09-10,12]-ib,r[1-2]n[7],b",
        "SLURM_TASKS_PER_NODE": "4(x2),3,2(x2),1",
        "SLURMD_NODENAME": "a12-ib",
    }
    expected = {"a12-ib": 3, "a09-ib": 4, "a10-ib": 4, "r1n7": 2, "r2n7": 2, "b": 1}
    assert list(steps.tasks_by_node(variables).items()) == list(expected.items())


def test_a_trial_is_told_one_number_of_cores(replies):
    variables = replies["variables, 1 GPU a task"]
    launch = SimpleNamespace(cores=1, gpus=1, gpu_sharers=0, per_job=6, ranks=1, memory_bytes=None)
    told = variables | steps.trial_variables(variables, launch)
    assert {value for name, value in told.items() if "PER_TASK" in name} == {"1", None}


def test_each_job_reads_as_what_it_is(replies):
    jobs = {job.name.removeprefix("expman-"): job for job in listings.parse_queue(replies["queue"])}
    ended = {
        "completed": JobState.COMPLETED,
        "failed": JobState.FAILED,
        "canceled": JobState.CANCELED,
    }
    waiting = {*jobs} - {*ended, "running"}
    assert waiting >= {"held", "successor", "limited", "too-long"}
    assert {name: job.state for name, job in jobs.items()} == {
        **ended,
        **dict.fromkeys(waiting, JobState.PENDING),
        "running": JobState.RUNNING,
    }
    assert (jobs["held"].id[-2:], 1700 < jobs["running"].time_left_s <= 1800) == ("_1", True)
    assert [name for name, job in jobs.items() if SLURM.why_never(job.why_pending)] == ["too-long"]
    assert SLURM.is_at_limit(jobs["limited"].why_pending)
    past = listings.parse_history(replies["history"])
    assert {job.name.removeprefix("expman-"): job.state for job in past} == ended


@pytest.mark.parametrize("release", ["24.11", "26.05"])
def test_a_job_with_two_qos_shows_the_refusal_of_one_and_may_still_start(release):
    (job,) = [
        j for j in listings.parse_queue(RECORDED[release]["queue"]) if j.name == "expman-either"
    ]
    assert job.why_pending == "QOSMaxWallDurationPerJobLimit in one of busy,short"
    assert not SLURM.why_never(job.why_pending)


def test_a_job_in_an_unknown_state_is_not_over(replies):
    queue = changed(replies, "queue", "COMPLETED", "MIGRATING")["queue"]
    assert [job.live for job in listings.parse_queue(queue) if job.name == "expman-completed"] == [
        True
    ]


@pytest.mark.parametrize(
    "line",
    [
        "   12    gpu expman-a     ada  R   0:04   1 n1",
        "s8HNMBCK4YJE00|RUNNING|29:59|expman-a-worker|gpu|normal|None",
    ],
)
def test_a_job_that_is_listed_in_another_form_does_not_pass_for_gone(line):
    assert listings.parse_queue("Welcome to cluster 2000\n7|RUNNING|1:00|a|b|gpu|normal|None") == []
    with pytest.raises(UnknownReplyError, match="squeue"):
        listings.parse_queue(line)


def test_a_limit_on_calls_is_no_refusal():
    said = "sbatch: error: Batch job submission failed: Rate limit exceeded, please retry later"
    assert (SLURM.is_unreachable(Exception(said)), SLURM.is_at_limit(said)) == (True, False)


@pytest.mark.parametrize(("qos", "limit"), [("a", 2), ("a,b", 5), ("a,normal", None)])
def test_jobs_with_several_qos_may_run_under_the_limit_of_each(wrap, qos, limit):
    wrap("sacctmgr", """case "$*" in *qos*) printf 'normal|\\na|2\\nb|3\\n';; esac""")
    wrap("scontrol", f"echo {shlex.quote(RECORDED['26.05']['partition'])}")
    assert SLURM.running_limit({"job_extra_directives": [f"--qos={qos}"]}) == limit
