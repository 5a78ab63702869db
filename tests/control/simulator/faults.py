"""What can go wrong. Each fault returns whether it found something to hit."""

import signal

from jupyter_expman.clusters.schedulers.base import JobState
from jupyter_expman.worker import exit_status

FAULTS = {}


def fault(strike):
    FAULTS[strike.__name__] = strike
    return strike


def _one(world, things):
    things = list(things)
    return world.rng.choice(things) if things else None


def _job(world):
    """Half of the time, the one that drives."""
    running = [c for c in world.copies if c.entry.copy is c and c.entry.state is JobState.RUNNING]
    running = [copy for copy in running if not copy.host.is_cut]
    driving = [copy for copy in running if copy.driver]
    return _one(world, driving if driving and world.rng.random() < 0.5 else running)


def _until(world, longest_s):
    return world.referee.note_trouble(world.now + world.rng.uniform(5, longest_s))


@fault
def kill_trial(world):
    if worker := _one(world, (w for copy in world.copies for w in copy.workers if w.attempt)):
        worker.end(worker.attempt, exit_status.of_signal(signal.SIGKILL))
    return worker


@fault
def kill_worker(world):
    if worker := _one(world, (w for copy in world.copies for w in copy.workers)):
        has_ranks = worker.job.launch.ranks > 1
        worker.lose_a_rank() if has_ranks and world.rng.random() < 0.7 else worker.die()
    return worker


@fault
def kill_driver(world):
    if driver := _one(world, (copy.driver for copy in world.copies if copy.driver)):
        driver.die()
    return driver


@fault
def hang_driver(world):
    if driver := _one(world, (c.driver for c in world.copies if c.driver and c.driver.machine)):
        driver.is_frozen = True
        world.referee.note_trouble(world.now + 150)
    return driver


@fault
def kill_job(world):
    if copy := _job(world):
        copy.die(JobState.FAILED)
    return copy


@fault
def kill_job_and_the_next_as_it_starts(world):
    def kill_the_next(known, tries):
        if new := [copy for copy in world.copies if copy not in known]:
            world.after(world.rng.uniform(0, 3), new[0].die, JobState.FAILED)
        elif tries:
            world.after(1, kill_the_next, known, tries - 1)

    if copy := kill_job(world):
        kill_the_next(list(world.copies), 30)
    return copy


def _terminate(world, fate):
    if (copy := _job(world)) and not world.scheduler.is_down:
        world.scheduler.terminate(copy.entry, fate)
        return copy
    return None


@fault
def preempt_job(world):
    return _terminate(world, JobState.PREEMPTED)


@fault
def requeue_job(world):
    return _terminate(world, JobState.PENDING)


@fault
def cancel_job_by_hand(world):
    """The pool shrinks, and the user puts it back later."""
    copy = _job(world)
    if not copy or not copy.capacity or world.scheduler.is_down:
        return None
    world.referee.note_cancel(copy)
    world.scheduler.cancel([copy.entry.id])
    world.after(100, world.user.scale, world.launch.pool)
    return copy


@fault
def cut_node(world):
    if copy := _job(world):
        copy.host.cut_until = _until(world, 400)
        world.scheduler.miss(copy.entry)
    return copy


@fault
def crash_node(world):
    if copy := cut_node(world):
        copy.die(JobState.NODE_FAILED)
    return copy


@fault
def stop_controller(world):
    world.scheduler.down_until = max(world.scheduler.down_until, _until(world, 120))
    return True


@fault
def lose_the_schedulers_answers(world):
    world.scheduler.mute_until = _until(world, 30)
    world.referee.note_trouble(world.scheduler.mute_until + 60)
    return True


@fault
def refuse_submissions(world):
    world.scheduler.full_until = _until(world, 60)
    return True


@fault
def skew_clock(world):
    if copy := _job(world):
        copy.host.skew_s = world.rng.choice([-240, 240])
    return copy


@fault
def break_line(world):
    if line := _one(world, (c.line for c in world.copies if c.line and c.line.is_far)):
        line.close()
    return line


@fault
def delay_messages(world):
    world.late_until = _until(world, 60)
    return True


@fault
def lose_messages(world):
    world.lossy_until = _until(world, 60)
    return True


@fault
def slow_down_the_disk(world):
    world.disk.slow_until = _until(world, 60)
    return True
