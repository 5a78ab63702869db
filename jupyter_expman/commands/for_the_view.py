"""The process that the view's Run button starts. It is `expman … --json`, with a notebook's import path."""

import json
import os
import sys
from pathlib import Path

from .main import main

if __name__ == "__main__":
    folder, (command, *words) = json.loads(Path(sys.argv[1]).read_text("ascii"))
    sys.path[:] = [entry for entry in sys.path if entry != os.getcwd()]
    os.chdir(folder)
    # As in IPython: after the standard library, and before the installed packages.
    installed = (n for n, entry in enumerate(sys.path) if entry.endswith("-packages"))
    sys.path.insert(next(installed, 0), "")
    sys.argv[1:] = [command, "--json", *words]
    main()
