"""A job's side of the election: the job folder, the scheduler, its line, and its own driver's process."""

from __future__ import annotations

import os
import subprocess
from collections import deque
from collections.abc import Callable
from socket import socketpair

from ..background import in_background
from ..clusters import runtime, schedulers
from ..clusters.schedulers.base import SchedulerError, of_launch
from ..control import effects as fx
from ..control.node import Post
from ..control.steps import Answer, DriverExited, Greeted, Heard, NodeInput
from ..link.sockets import Line, dial
from ..log import logged, logger
from ..model import events as ev
from ..store.job_folder import JobFolder


class DriverLine:
    def __init__(self, folder: JobFolder, launch: ev.Launched, post: Post) -> None:
        self._folder, self._launch, self._post = folder, launch, post
        self._scheduler = schedulers.of(launch)
        self.line: Line | None = None
        self._driver: subprocess.Popen[bytes] | None = None
        self._generation = 0  # of that driver
        self._lifeline, _ = os.pipe()  # the other end stays open for as long as this process lives
        self._news: deque[NodeInput] = deque()  # which other threads add to

    def news(self) -> list[NodeInput]:
        # While it has a line, a driver's last words may still be on their way.
        if self._driver and not self.line and self._driver.poll() is not None:
            self._driver = None
            self._news.append(DriverExited())
        return [self._news.popleft() for _ in range(len(self._news))]

    def receive(self) -> None:
        """Call it when the line is readable."""
        if line := self.line:
            had_heard, said = line.heard, line.receive()
            self._news += [Greeted()] * (line.heard and not had_heard)
            self._news += [Heard(line, message) for message in said]
            if not line.open:
                self._news.append(Heard(line, None))

    def do(self, effect: fx.Effect) -> None:
        folder, launch, scheduler = self._folder, self._launch, self._scheduler
        match effect:
            case fx.TellDriver() if self.line:
                self.line.send(effect.message)
            case fx.FindDriver():
                self._news.append(Answer(effect, self._sighting()))
            case fx.Claim():
                is_won = False
                with logged("become the driver", OSError):
                    job_id = self._post.job.id
                    is_won = folder.claim_generation(launch.chapter, effect.generation, job_id)
                self._news.append(Answer(effect, is_won))
            case fx.StartDriver():
                self._start_driver(effect.generation)
            case fx.EndDriver() if self._driver:
                self._driver.kill() if effect.kill else self._driver.terminate()
            case fx.Announce():
                with logged("say that the driver did not start", OSError):
                    folder.announce(launch.chapter, self._generation, effect.contact)
            case fx.Dial():
                self._dial(effect.address)
            case fx.HangUp():
                self._hang_up()
            case fx.ListJobs():
                self._ask(effect, lambda: of_launch(scheduler.jobs(), launch))
            case fx.Submit(role, slots, after):
                self._ask(effect, lambda: scheduler.submit(folder, launch, role, slots, after))

    def _ask(self, question: fx.ListJobs | fx.Submit, call: Callable[[], object]) -> None:
        def answer() -> None:
            try:
                self._news.append(Answer(question, call()))
            except (SchedulerError, OSError) as error:
                logger.warning("%s", error)
                self._news.append(Answer(question, SchedulerError(str(error))))

        in_background(answer)

    def _sighting(self) -> fx.Sighting | OSError:
        folder, chapter = self._folder, self._launch.chapter
        try:
            return fx.Sighting(*folder.contact(chapter), folder.has_chapter_after(chapter))
        except OSError as error:
            logger.warning("Could not look for the driver: %s", error)
            return error

    def _start_driver(self, generation: int) -> None:
        folder, launch, post = self._folder, self._launch, self._post
        ours, theirs = socketpair()
        self.line, self._generation = Line(ours), generation
        command = runtime.command(folder, launch, "driver")
        try:
            with theirs, folder.job_log(launch.chapter, "driver", post.job.id).open("ab") as log:
                self._driver = subprocess.Popen(
                    [*command, str(generation), post.incarnation, str(self._lifeline), post.job.id],
                    pass_fds=[self._lifeline],
                    stdin=theirs.fileno(),
                    stdout=log,
                    stderr=log,
                )
        except OSError as error:
            logger.error("Could not start a driver with %s: %s", command[0], error.strerror)
            self._news.append(DriverExited(could_start=False))

    def _dial(self, address: str) -> None:
        keys = self._folder.keys_dir(self._launch.chapter)
        try:
            self.line = dial(address, keys, may_have_threads=True)
        except OSError as error:
            logger.warning("Could not reach the driver at %s: %s", address, error.strerror)
            self._news.append(Heard(None, None))

    def _hang_up(self) -> None:
        if self.line:
            self.line.close()
        self.line = None

    def leave(self, patience_s: float) -> None:
        """The job's end would cut short its driver's last records."""
        self._hang_up()
        if self._driver:
            with logged("wait for this job's driver", subprocess.TimeoutExpired):
                self._driver.wait(patience_s)
            self._driver.kill()
