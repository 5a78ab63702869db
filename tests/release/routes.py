"""Calls every REST route of a server, in the project of `make_ended_runs.py`, and notes the replies' fields."""

from collections import defaultdict
from urllib.parse import urlencode

from ..support.waiting import until

TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number"}
TYPES |= {float: "number", type(None): "null"}


def _fields(value, path="reply"):
    """Yield the path and the JSON type of a value, and of all that is in it."""
    yield path, "bytes" if isinstance(value, bytes) else TYPES[type(value)]
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _fields(member, f"{path}.{key}")
    elif isinstance(value, list):
        for member in value:
            yield from _fields(member, f"{path}[]")


class Client:
    def __init__(self, server):
        self._server, self.root = server, server.root
        self._arguments = defaultdict(set)
        self._types = defaultdict(lambda: defaultdict(set))

    def ask(self, route, /, status=200, **arguments):
        """Return the reply without noting it."""
        verb, name = route.split()
        if verb == "GET":
            got, reply = self._server.request(f"expman/v1/{name}?{urlencode(arguments, True)}")
        else:
            got, reply = self._server.request(f"expman/v1/{name}", arguments)
        assert got == status, (route, arguments, got, reply)
        return reply

    def note(self, route, reply, arguments=()):
        self._arguments[route].update(arguments)
        for path, kind in _fields(reply):
            self._types[route][path].add(kind)
        return reply

    def __call__(self, route, /, **arguments):
        return self.note(route, self.ask(route, **arguments), arguments)

    def noted(self):
        """A field that was seen both as null and with a value is given its value's type."""
        return {
            route: {
                "arguments": sorted(self._arguments[route]),
                "fields": {
                    path: " | ".join(sorted(kinds - {"null"} or kinds))
                    for path, kinds in sorted(fields.items())
                },
            }
            for route, fields in sorted(self._types.items())
        }

    def run_again(self, run, options=None, **changes):
        """Submit the run's form with these parameters changed. Return the new run's id."""
        typed = {name: text for name, text, _ in self.ask("GET form", run=run)["params"]}
        launch = {"mode": "batch-simultaneous", "cluster": "local", "pool": 1, **(options or {})}
        return self("POST again", run=run, params=typed | changes, **launch)["id"]

    def until_trials(self, run, *statuses):
        def has_them():
            self.ask("POST refresh", run=run)
            return tuple(t["status"] for t in self.ask("GET run", run=run)["trials"]) == statuses

        until(has_them)

    def until_ended(self, run):
        def has_ended():
            self.ask("POST refresh", run=run)
            return self.ask("GET run", run=run)["status"] not in ("queued", "running")

        until(has_ended)


def _look(call):
    call("GET runs", path="")
    for run in ("train/1", "rich/1", "search/1", "table/1", "fit/1"):
        for route in ("GET run", "GET details", "GET form", "GET csv"):
            call(route, run=run)
        call("GET trial", run=run, trial=0)
    call("GET trial", run="train/1", trial=3)
    call("GET curves", run="rich/1", trials="0")
    call("GET curves", run="train/1", trials="0,1", metrics=["loss"], axis="step", low=0, high=2)
    call("GET curves", run="train/1", trials="0", grouped="true")
    call("GET diff", runs=["train/1", "rich/1"])
    call("GET report", runs=["table/1"])
    call("GET report", runs=["table/1"], html="true")
    for what in ("model", "history", "output"):
        call("GET code", run="train/1", trial=0, what=what)


def _keep(call):
    call("POST note", run="train/1", trial=1, text="second")
    call("POST download", run="train/1", trials=[0])
    call("GET trial", run="train/1", trial=0)
    call("GET file", run="train/1", trial=0, name="files/notes/lr.txt")
    call("GET file", run="train/1", trial=0, name="files/notes/lr.txt", offset=0)
    call("POST cleanup", run="train/1")
    call("POST cleanup", run="rich/1", force=True)
    call("POST delete", run="rich/1")
    call("GET board", experiment="train")
    for action in ("start", "stop", "delete"):
        call("POST tensorboard", experiment="train", action=action)


def _steer(call):
    options = {"max_trials": None, "max_time": "1h", "seed": 1}
    run = call.run_again("train/1", options, lr="1", hold="True")
    call.until_trials(run, "running", "queued")
    call("POST refresh")
    call("POST refresh", run=run)
    call("GET runs")
    call("GET run", run=run)
    call("GET form", run=run)
    keys = {job["run"]: job["key"] for job in call("POST jobs")["jobs"]}
    call.note("status 409", call.ask("POST cleanup", status=409, run=run))
    call("POST stop", run=run, trial=0)
    call.until_trials(run, "stopped", "running")
    call("POST cancel", run=run, trial=1)
    call.until_ended(run)
    call("POST resume", run=run)
    call("POST restart", run=run, trial=0)
    call("POST cancel", run=run, key=keys[run])
    call("POST stop", run=run)
    call("POST discard", run=run, trial=0)
    call("POST cleanup", run=run, key=keys[run], force=True)


def _set_up_clusters(call):
    changes = {"scheduler": "local", "cores": 1, "job_script_prologue": ["true"], "memory": None}
    call("POST profile", name="desk", changes=changes)
    call("GET clusters")
    # Whether a check has passed a stage by the time of its first reply is a matter of chance.
    call.note("POST check", call.ask("POST check", name="desk") | {"stages": []}, ["name"])
    until(lambda: not call.ask("GET checking", name="desk")["running"])
    call("GET checking", name="desk")
    call("POST uncheck", name="desk")


def _make_mistakes(call):
    call.note("status 400", call.ask("GET run", status=400))
    call.note("status 404", call.ask("GET run", status=404, run="train/99"))
    refusal = call.ask("GET stop", status=405, run="train/1")
    call.note("status 405", {"message": refusal["message"]})  # its other fields are Jupyter's
    (call.root / "expman_runs/table/1/run.json").write_text("damaged")
    call("GET runs")


def call_all(server):
    """Return the arguments that each route took, and the fields of its replies."""
    call = Client(server)
    for part in (_look, _keep, _steer, _set_up_clusters, _make_mistakes):
        part(call)
    return call.noted()
