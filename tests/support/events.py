"""Events with their dull fields filled in."""

from jupyter_expman.model import events as ev


def launched(**fields):
    plain = {
        "chapter": 1,
        "name": "expman-uid-0000",
        "folder": ".jobs/uid-1",
        "version": 1,
        "mode": "sequential",
        "pool": 1,
    }
    where = {
        "cluster": "local",
        "scheduler": "local",
        "site": "ada@here",
        "python": "python",
        "workdir": ".",
        "cores": 1,
    }
    return ev.Launched(**{**plain, **where, **fields})


def started(trial, attempt, **fields):
    return ev.AttemptStarted(
        **{"time": 0, "version": 1, "job_id": "7", "host": "node", **fields},
        trial=trial,
        attempt=attempt,
    )


def ended(trial, attempt, status, **fields):
    return ev.AttemptEnded(trial=trial, attempt=attempt, status=status, **fields)
