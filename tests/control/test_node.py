"""A job's decisions, each as a list of inputs."""

import math

from jupyter_expman.clusters.schedulers.base import Job, JobState, SchedulerError
from jupyter_expman.control import effects as fx
from jupyter_expman.control.node import Node, Post
from jupyter_expman.control.steps import Answer, Crew, Greeted, Heard, Now
from jupyter_expman.link import messages
from jupyter_expman.model import events as ev
from jupyter_expman.store.job_folder import Contact

from ..support.events import ended, launched


class Played:
    """Job 7. Its questions are answered at once, from `sighting` and `listing`."""

    def __init__(self, generation, contact):
        self.launch = launched(scheduler="slurm", mode="batch-simultaneous")
        own = Job("7", self.launch.job_name(), JobState.RUNNING)
        self.node = Node(self.launch, Post(own, "abc", 0, 1, 0, math.inf), Now(0, 0))
        self.now, self.sighting = 0, fx.Sighting(generation, contact, False)
        self.listing = [own, Job("5", own.name, JobState.RUNNING)]

    def play(self, *inputs, seconds=0):
        effects, end = [], self.now + seconds
        while inputs or self.now < end or not effects:
            self.now += not inputs
            new = self.node.step(Now(self.now, self.now), inputs)
            effects += new or [None]
            inputs = [Answer(e, self._answer(e)) for e in new if isinstance(e, fx.Question)]
        return effects

    def _answer(self, question):
        answers = {fx.FindDriver: self.sighting, fx.ListJobs: self.listing, fx.Claim: True}
        return answers.get(type(question), ["8"])


def of_kind(kind, effects):
    return [effect for effect in effects if isinstance(effect, kind)]


def test_a_requeued_job_replaces_the_driver_of_its_first_copy():
    (start,) = of_kind(fx.StartDriver, Played(3, Contact("7", "there")).play(seconds=1))
    assert start.generation == 4


def test_the_first_copy_does_not_take_the_role_back():
    job = Played(3, Contact("5", "there"))
    job.play(seconds=1)
    job.sighting = fx.Sighting(4, Contact("7", "elsewhere"), False)
    effects = job.play(Heard(None, None), seconds=60)
    assert of_kind(fx.Dial, effects)[0].address == "elsewhere"
    assert not of_kind(fx.Claim, effects)


def test_a_driver_that_is_cut_off_is_replaced_only_by_a_job_that_is_not():
    job = Played(3, Contact("5", "there", is_cut_off=True))
    listing, job.listing = job.listing, SchedulerError("no answer")
    assert not of_kind(fx.Claim, job.play(seconds=40))
    job.listing = listing
    assert of_kind(fx.StartDriver, job.play(seconds=25))


def test_a_job_that_waits_for_a_silent_driver_queues_another_if_none_is_left():
    job = Played(3, Contact("5", "there"))
    job.play(seconds=1)
    assert [
        order.after for order in of_kind(fx.Submit, job.play(Heard(None, None), seconds=5))
    ] == ["5"]
    job.listing = [*job.listing, Job("8", job.launch.job_name(after="5"), JobState.PENDING)]
    assert not of_kind(fx.Submit, job.play(seconds=60))


def test_a_job_kills_its_own_driver_when_that_hangs_but_not_after_both_were_suspended():
    job = Played(0, None)
    job.play(seconds=1)
    job.play(Greeted())
    job.now += 600
    assert not of_kind(fx.EndDriver, job.play(seconds=100))
    assert [end.kill for end in of_kind(fx.EndDriver, job.play(seconds=30))] == [True]


def test_a_result_outlives_its_worker_until_a_driver_has_acknowledged_it():
    def results(effects):
        said = (effect.message for effect in of_kind(fx.TellDriver, effects))
        return [m.ended["status"] for m in said if isinstance(m, messages.Report) and m.ended]

    def report(end):
        return messages.Report("w", 0, "host", "", None, end and ev.to_dict(end), False, "")

    job = Played(3, Contact("5", "there"))
    job.play(seconds=1)
    job.play(
        Crew(("w",)),
        report(None),
        Greeted(),
        Heard(None, messages.Start(0, 1, 0, None, worker="w")),
    )
    job.play(Heard(None, None), report(ended(0, 1, "complete")), Crew(), seconds=5)
    assert results(job.play(Greeted())) == ["complete"]
    assert results(job.play(Heard(None, messages.Ping(1)))) == ["complete"]
    job.play(Heard(None, messages.Received(0, 1, "w")))
    assert results(job.play(Heard(None, messages.Ping(2)))) == []
