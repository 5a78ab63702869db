"""The first program at the far end. It asks for this package's archive, and runs the agent in it.

Its source is sent over the connection, so that side needs none of this package, and never runs
another version of it. It must get as far as its first check under any Python 3.
"""

import os
import sys
import tempfile

WANTS_RUNTIME = b"jupyter-expman wants its runtime\n"


def main(digest: str, size: int) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("Its Python is " + sys.version.split()[0] + ", and 3.10 or later is needed.")
    path = os.path.expanduser("~/.cache/expman/runtime-" + digest + ".zip")
    if not os.path.exists(path):
        os.write(1, WANTS_RUNTIME)
        data = sys.stdin.buffer.read(size)
        if len(data) != size:
            sys.exit("The connection was cut.")
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as file:
                file.write(data)
            os.replace(file.name, path)
        except OSError:  # the home is full or read-only
            file = tempfile.NamedTemporaryFile(suffix=".zip")  # noqa: SIM115
            file.write(data)
            file.flush()
            path = file.name
    sys.path[0] = path
    from jupyter_expman.clusters.ssh.agent import serve

    serve()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
