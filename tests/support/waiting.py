"""Waits on conditions, never on a sleep."""

import time
from pathlib import Path


def until(condition, timeout_s=120):
    """Return the condition's first true value."""
    give_up = time.monotonic() + timeout_s
    pause_s = 0.02
    while not (value := condition()):
        assert time.monotonic() < give_up, f"still false after {timeout_s} s"
        time.sleep(pause_s := min(pause_s * 1.3, 0.5))  # each look may ask a real scheduler
    return value


def until_status(run, *statuses):
    """Refresh until the run's trials have these statuses, in order."""
    try:
        until(lambda: [t.status for t in run.refresh().trials] == list(statuses))
    except AssertionError:
        raise AssertionError(
            f"{run!r} {run.reason} {[(t.status, t.reason) for t in run.trials]}"
        ) from None


def make_gate():
    """Return a function for trials, which blocks until the test calls `open_gate`."""

    def gate(name="gate", unless=lambda: False):
        while not Path(name).exists() and not unless():
            time.sleep(0.02)

    return gate


gate = make_gate()  # nested, so that it is frozen by value, without the tests' package


def open_gate(name="gate"):
    Path(name).touch()


def make_meeting():
    """Return a function for trials, which blocks until `count` of them have called it."""

    def meet(name, count):
        Path(f".met{name}").touch()
        while len(list(Path().glob(".met*"))) < count:
            time.sleep(0.02)

    return meet
