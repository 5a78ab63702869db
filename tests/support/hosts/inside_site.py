"""The user's side of `run_on_site`, on the login host."""

import functools
import importlib
import inspect
import json
import socket
import sys
import traceback

from . import FaultError


class Faults:
    """Has the public methods of `Site`, which runs outside as root."""

    def __init__(self, line):
        self._line = line

    def _say(self, *words):
        print(json.dumps(words), file=self._line, flush=True)

    def _ask(self, *words):
        self._say(*words)
        result, error = json.loads(self._line.readline())
        if error:
            raise FaultError(error)
        return result

    def __getattr__(self, method):
        return functools.partial(self._ask, method)


def main(fd):
    line = socket.socket(fileno=fd).makefile("rw")
    name, arguments = json.loads(line.readline())
    module, _, attribute = name.partition(":")
    faults = Faults(line)
    try:
        function = inspect.unwrap(getattr(importlib.import_module(module), attribute))
        faults._say("returned", function(faults, **arguments))
    except BaseException as error:
        report = traceback.TracebackException.from_exception(error, limit=3, capture_locals=True)
        faults._say("raised", "".join([traceback.format_exc(), *report.stack.format()[1:]]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
