"""Runs in the simulator keep every rule of its referee, and the referee notices when they do not."""

import itertools
import re
from collections import Counter
from dataclasses import replace

import pytest

from jupyter_expman.clusters.schedulers.base import Job
from jupyter_expman.control import (
    attempts,
    dispatch,
    driver,
    node,
    pool,
    pool_size,
    trial_queue,
    trial_sizes,
)
from jupyter_expman.manager.launch import first_jobs

from .simulator.faults import FAULTS
from .simulator.run import play
from .simulator.world import Violation


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_a_quarter_of_a_thousand_runs(first):
    worlds = (play(seed) for seed in range(first, first + 250))
    struck, ends = Counter(), Counter()
    for world in worlds:
        struck += world.struck
        ends[world.user.shown.status] += 1
    assert struck.keys() == FAULTS.keys()
    assert struck.total() > 1000
    assert ends["complete"] > 175


@pytest.mark.slow_site
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("first", range(100_000, 500_000, 100_000))
def test_a_quarter_of_100_000_faults(first):
    struck, seeds = Counter(), itertools.count(first)
    while struck.total() < 25_000:
        struck += play(next(seeds)).struck
    assert struck.keys() == FAULTS.keys()


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(301524, id="a spare job goes only once two successors wait"),
        pytest.param(402624, id="a job whose drivers keep dying leaves the role to another"),
        pytest.param(202449, id="a requeued job's first copy revives no run that has ended"),
        pytest.param(301135, id="a closing driver's cancel does not pass for the user's"),
        pytest.param(100888, id="a refresh gives up no trial that the next driver continues"),
        pytest.param(400484, id="a run that a TERM ends stays ended if its closing driver dies"),
        pytest.param(401748, id="a job on a cut-off node revives no run that was canceled"),
        pytest.param(101222, id="a result that a replaced driver took is awaited on the disk"),
        pytest.param(400442, id="an order that was only lost is not awaited so"),
        pytest.param(403010, id="the end of an old line does not close that to a job's own driver"),
    ],
)
def test_a_rare_run_keeps_the_rules(seed):
    assert play(seed).struck


def test_runs_whose_walltime_is_shorter_than_a_late_file_keep_the_rules():
    ends = Counter(play(seed, walltimes_s=[60]).user.shown.status for seed in range(100))
    assert ends["complete"] > 70


def test_a_seed_replays_its_run(capsys):
    def story(seed):
        play(seed, verbose=True)
        return capsys.readouterr().out

    assert story(7) == story(7) != story(8)
    assert "FAULT" in story(7)


@pytest.mark.parametrize("kind", ["kill_job_and_the_next_as_it_starts", "cut_node", "crash_node"])
def test_a_run_outlasts_one_such_fault_unattended(kind):
    worlds = [play(seed, kinds=[kind], faults=1) for seed in range(60)]
    struck = [world for world in worlds if world.struck and world.site.submit_limit > 9]
    assert len(struck) > 25
    assert {world.user.shown.status for world in struck} == {"complete"}


# Each of these puts a wrong rule in place of the product's.


def trusts_that_a_requeued_jobs_first_copy_is_gone(patch):
    def settle(start, evidence, launch, real=attempts.settle):
        end = real(start, evidence, launch)
        is_requeued = isinstance(evidence.sign, Job) and evidence.sign.live
        return replace(end, may_still_run=False) if end and is_requeued else end

    patch.setattr(attempts, "settle", settle)


def ignores_a_late_result(patch):
    patch.setattr(attempts.Attempts, "_is_unsure", lambda self, trial: False)


def keeps_one_successor(patch):
    patch.setattr(first_jobs, "SUCCESSORS", 1)
    patch.setattr(pool_size, "successors", lambda _: 1)


def never_says_that_it_is_cut_off(patch):
    patch.setattr(pool.Pool, "is_cut_off", False)


def drops_results_without_a_driver(patch):
    def hear(self, report, real=node.Node._hear_worker):
        real(self, report)
        self._unreceived.clear()

    patch.setattr(node.Node, "_hear_worker", hear)


def does_not_beat_while_it_reads(patch):
    def beat(self, real=driver.Driver._beat):
        return None if self._attempts.in_doubt else real(self)

    patch.setattr(driver.Driver, "_beat", beat)


def fills_a_canceled_jobs_place_before_it_has_asked(patch):
    patch.setattr(dispatch.Dispatcher, "_must_wait", lambda *_: False)


def gives_each_worker_one_trial(patch):
    def assign(self, copy, worker, real=dispatch.Dispatcher._assign):
        return worker.report.ended is not None or real(self, copy, worker)

    patch.setattr(dispatch.Dispatcher, "_assign", assign)


def keeps_jobs_after_the_end(patch):
    patch.setattr(node.Node, "_dismiss", lambda *_: None)
    patch.setattr(node.Node, "_terminate", lambda *_: None)
    patch.setattr(dispatch.Dispatcher, "_is_too_late", lambda *_: False)


def gives_a_trial_that_has_outgrown_its_job_the_most(patch):
    def of(self, number, trial):
        family = self._families[self._rule(number, trial)]
        return family[-1 if any(end and end.outgrew for _, end in trial.attempts) else 0].size

    patch.setattr(trial_sizes.TrialSizes, "of", of)


def keeps_a_job_for_the_trials_of_another_size(patch):
    def assign(self, copy, worker, real=dispatch.Dispatcher._assign):
        return real(self, copy, worker) or bool(self._queue.state.queued)

    patch.setattr(dispatch.Dispatcher, "_assign", assign)
    patch.setattr(trial_queue.TrialQueue, "has_queued", lambda self, _: bool(self.state.queued))


# Few runs show these. If the seed no longer does, the test looks for another.
TELLING_SEEDS = {
    ignores_a_late_result: 565,
    drops_results_without_a_driver: 187,
    fills_a_canceled_jobs_place_before_it_has_asked: 491,
}


@pytest.mark.parametrize(
    ("mistake", "kinds", "faults", "finding"),
    [
        (trusts_that_a_requeued_jobs_first_copy_is_gone, ["cut_node"], 2, "share their files"),
        (ignores_a_late_result, ["cut_node"], 2, "late result of trial .* was dropped"),
        (keeps_one_successor, ["kill_job_and_the_next_as_it_starts"], 1, "ended as interrupted"),
        (never_says_that_it_is_cut_off, ["cut_node"], 1, "healthy job .* quit"),
        (drops_results_without_a_driver, ["kill_driver", "kill_worker"], 12, "ran again"),
        (does_not_beat_while_it_reads, ["kill_worker"], 3, "heartbeat was held up"),
        (
            fills_a_canceled_jobs_place_before_it_has_asked,
            ["cancel_job_by_hand"],
            1,
            "took the place",
        ),
        (gives_each_worker_one_trial, ["skew_clock"], 1, "idles while a trial waits"),
        (keeps_jobs_after_the_end, ["skew_clock"], 1, "a job is left"),
        (gives_a_trial_that_has_outgrown_its_job_the_most, ["skew_clock"], 1, "job of the size"),
        (keeps_a_job_for_the_trials_of_another_size, ["skew_clock"], 1, "idles while a trial"),
    ],
)
def test_the_simulator_finds_a_wrong_rule(monkeypatch, mistake, kinds, faults, finding):
    with monkeypatch.context() as patch:
        mistake(patch)
        seeds = [TELLING_SEEDS.get(mistake, 0), *range(1000)]
        seed = next(seed for seed in seeds if finds(finding, seed, kinds, faults))
    play(seed, kinds=kinds, faults=faults)


def finds(finding, seed, kinds, faults):
    try:
        play(seed, kinds=kinds, faults=faults)
    except Violation as violation:
        return bool(re.search(f"Seed {seed}, .*{finding}", str(violation)))
    return False
