"""Runs the frozen copy of a script that a trial has started with `python SCRIPT`."""

import os
import runpy
import sys

if __name__ == "__main__":
    del sys.argv[0]
    sys.path[0] = os.path.dirname(script := os.path.abspath(sys.argv[0]))
    runpy.run_path(script, run_name="__main__")
