"""All that the Python interface shows of a project's runs, as JSON. A release runs this too."""

import json

import jupyter_expman as expman

RUN = ("id", "status", "reason", "source", "job_ids")
TRIAL = ("number", "status", "reason", "params", "metrics", "warnings", "error", "note")
ATTEMPT = ("number", "status", "reason", "version", "host", "job_id", "device", "started", "ended")


def _attributes(thing, names):
    return {name: getattr(thing, name) for name in names}


def _columns(frame):
    return {str(name): column.tolist() for name, column in frame.reset_index().items()}


def _trial(trial):
    return {
        **_attributes(trial, TRIAL),
        "attempts": [_attributes(attempt, ATTEMPT) for attempt in trial.attempts],
        "logs": trial.logs(),
    }


def read():
    """It downloads nothing, so it leaves the project as it found it."""
    found = {
        run.id: {
            **_attributes(run, RUN),
            "table": _columns(run.table()),
            "curves": _columns(run.curves()),
            "trials": [_trial(trial) for trial in run.trials],
        }
        for run in expman.runs()
    }
    train, both = expman.get("train/1"), expman.compare("train/1", "kept/1")
    found["together"] = {
        "best": [expman.get(name).best.number for name in ("train", "kept", "search")],
        "history": _columns(train.trials[3].history()),
        "summary": _columns(train.summary()),
        "table": _columns(both.table()),
        "curves": _columns(both.curves()),
    }
    return json.loads(json.dumps(found, default=str), parse_constant=str)


def differences(then, now, path=""):
    """Two JSON values must be equal, except that today's objects may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = {key: (value, now.get(key, "<gone>")) for key, value in then.items()}
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = dict(enumerate(zip(then, now, strict=True)))
    else:
        return [] if then == now else [f"{path} was {then!r}, and is {now!r}"]
    return [line for key, pair in pairs.items() for line in differences(*pair, f"{path}/{key}")]


if __name__ == "__main__":
    print(json.dumps(read()))
