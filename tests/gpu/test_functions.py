"""People's own functions and scripts on a real GPU."""

import os
import time

import pytest
import torch

import jupyter_expman as expman
from jupyter_expman.clusters.hardware import ask_nvidia

from ..support import inside
from ..support.waiting import until

pytestmark = pytest.mark.gpu


def used_mb():
    return int(ask_nvidia("memory.used")[0])


def test_a_notebook_that_has_used_the_gpu_sweeps_with_its_tensors(kernel, without_gpu):
    kernel.run(
        """
import matplotlib.pyplot, pandas, sklearn.svm, torch, torchvision
device = torch.device("cuda")
x = torch.arange(4.0, device=device)
base = torch.nn.Linear(4, 1).to(device)

def train(trial, lr):
    optimizer = torch.optim.SGD(base.parameters(), lr)
    (loss := base(x).square().sum()).backward()
    optimizer.step()
    trial.log(loss=loss)
    trial.figure("weights", base.weight)
    return {"where": x.device.type, "scores": x, "loss": loss, "model": base}

run = expman.run(train, {"lr": [0.01, 0.02]}, gpus=1, minimize="loss")
"""
    )
    assert kernel.show("[(t.reason, t.warnings) for t in run.trials]") == str([(None, [])] * 2)
    assert kernel.show("run.table()['where'].tolist()") == "['cuda', 'cuda']"
    loads = "import jupyter_expman as e; print(e.get('train').best.model().weight.device)"
    assert without_gpu(loads) == "cpu"


def test_a_resumed_loop_draws_the_same_numbers_on_the_gpu(walltime_once):
    def train(trial, stops):
        state = trial.restore() or {"done": 0, "sum": torch.zeros(3, device=trial.device)}
        for step in range(state["done"], 6):
            state = {"done": step + 1, "sum": state["sum"] + torch.rand(3, device=trial.device)}
            trial.checkpoint(state)
            if step == 2 and stops:
                walltime_once(trial)
            if trial.should_stop:
                break
        return state["sum"].tolist()

    calm, resumed = expman.run(train, {"stops": [False, True], "seed": 0}, gpus=1).trials
    assert [attempt.status for attempt in resumed.attempts] == ["interrupted", "complete"]
    assert resumed.output() == calm.output()


def test_what_setup_put_on_the_gpu_reaches_each_trial():
    def train(trial, power):
        return {"sum": (trial.data**power).sum(), "where": trial.data.device.type}

    def setup():
        return torch.arange(4, device="cuda")

    table = expman.run(train, {"power": [1, 2]}, setup=setup, gpus=1).table()
    assert (table["sum"].tolist(), set(table["where"])) == ([6, 14], {"cuda"})


def test_a_fault_on_the_gpu_is_explained_and_spares_the_next_trial():
    def train(trial, fault):
        values = torch.zeros(1 << 42 if fault == "memory" else 4, device=trial.device)
        taken = values[torch.tensor([9 if fault == "index" else 0], device=trial.device)]
        return taken.item()

    run = expman.run(train, {"fault": ["memory", "index", "none"]}, gpus=1, pool=1)
    memory, index, none = run.trials
    assert memory.reason.startswith("The GPU ran out of memory. Use a smaller batch")
    assert index.reason.startswith("A check failed on the GPU: ")
    assert "index out of bounds" in index.reason
    assert none.status == "complete"
    run.resume(env={"CUDA_LAUNCH_BLOCKING": "1"}).wait()  # as the reason advises
    assert "taken = values[" in run.trials[1].logs().rpartition("Traceback")[2]


def test_a_trial_that_is_given_no_gpu_sees_none():
    run = expman.run(lambda trial: trial.device.type, gpus=0)
    assert run.trials[0].output() == "cpu"


def test_a_script_gets_the_gpu_and_its_printed_loss_is_read(project):
    (project / "train.py").write_text(
        "import argparse, torch\n"
        "parser = argparse.ArgumentParser(); parser.add_argument('--n', type=int)\n"
        "print('loss', torch.ones(parser.parse_args().n, device='cuda').sum().item())\n"
    )
    run = expman.run(expman.script("train.py"), {"n": [1, 2]}, parse="loss {loss}", gpus=1)
    assert [(t.metrics["loss"], t.warnings) for t in run.trials] == [(1, []), (2, [])]


def test_use_is_measured_and_an_unused_gpu_is_named():
    def train(trial, where):
        x, end = torch.rand(2048, 2048, device=where), time.monotonic() + 6
        held = torch.ones(1 << 28, device=where)
        while time.monotonic() < end:
            (x @ x).sum().item()
        return len(held)

    run = expman.run(train, {"where": ["cuda", "cpu"]}, gpus=1, pool=1)
    busy, idle = run.trials
    usage = inside.state(run).trials[0].current.end.usage
    assert busy.attempts[0].device.startswith(torch.cuda.get_device_name())
    assert (usage["gpu_percent"] > 30, 1 << 30 < usage["gpu_memory_bytes"] < 4 << 30) == (True,) * 2
    assert (busy.warnings, ["never used it" in text for text in idle.warnings]) == ([], [True])


def test_the_curves_follow_the_gpu_and_a_peak_between_the_looks_keeps_the_whole_gpu():
    def train(trial, peak, n):
        held = torch.ones(1 << 28, device="cuda")
        time.sleep(8)
        torch.empty(int(peak * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device="cuda")
        torch.cuda.empty_cache()
        return len(held)

    small = expman.run(train, {"peak": 0.01, "n": range(2)}, gpus=1, pool=1)
    used = small.trials[0].usage()
    assert (1 < used["gpu_memory_gb"].max() < 4, used["gpu_percent"].median() < 30) == (True, True)
    assert 0 < inside.state(small).trials[0].result.usage["gpu_memory_share"] < 0.4
    large = expman.run(train, {"peak": 0.6, "n": 0}, gpus=1)
    assert inside.state(large).trials[0].result.usage["gpu_memory_share"] > 0.6
    assert large.usage().options["gpus"] == 1


def test_no_gpu_memory_is_held_but_by_running_trials():
    def train(trial, x):
        torch.optim.SGD([torch.ones(1, requires_grad=True)], 0.1)
        if trial.number < 11:
            return {"loss": x}
        held = torch.ones(1 << 28, device=trial.device)
        trial.log(size=len(held))
        time.sleep(200)

    before = used_mb()
    space = {"x": expman.uniform(0, 1)}
    options = {"strategy": "bayes", "max_trials": 12, "minimize": "loss", "pool": 1}
    run = expman.run(train, space, gpus=1, mode="batch-simultaneous", **options)
    until(lambda: len(run.refresh().trials) == 12 and "size" in run.trials[11].metrics, 120)
    assert 1024 < used_mb() - before < 2000  # the tensor, and one process's context
    run.cancel()
    until(lambda: used_mb() <= before)


def test_workers_share_one_gpu(project):
    def train(trial, n):
        held = torch.ones(8, device=trial.device)
        (project / f"here-{n}").touch()
        while len(list(project.glob("here-*"))) < 4:
            time.sleep(0.1)
        return {"sum": held.sum(), "gpu": os.environ["CUDA_VISIBLE_DEVICES"]}

    table = expman.run(train, {"n": range(4)}, gpus=0.25, pool=4, trial_timeout="2m").table()
    assert (table["sum"].tolist(), table["gpu"].nunique()) == ([8] * 4, 1)


def test_an_evaluation_scores_models_on_the_gpu():
    run = expman.run(lambda trial: {"model": torch.nn.Linear(2, 1).to(trial.device)}, gpus=1)

    def score(trial):
        return {"scored_on": trial.model().cuda()(torch.ones(2, device="cuda")).device.type}

    run.evaluate(score, gpus=1).wait()
    assert run.refresh().table()["scored_on"].tolist() == ["cuda"]


def test_a_rank_that_fails_ends_the_trial_while_the_other_waits_on_the_gpu(on_two_ranks):
    def train(trial):
        values = torch.ones(4, device=trial.device)
        for step in range(3):
            if step == 2 and trial.rank == 1:
                raise ValueError("a bad batch")
            torch.distributed.all_reduce(values)
            trial.log(sum=values[0])

    (trial,) = on_two_ranks(train).trials
    assert (trial.status, "a bad batch" in trial.reason) == ("error", True), trial.reason
    assert trial.metrics["sum"] == 4
