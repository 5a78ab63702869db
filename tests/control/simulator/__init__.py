"""Plays `jupyter_expman.control` against a simulated cluster. A seed decides everything.

python -m tests.control.simulator SEED     # replays one run, and prints all that happens
"""
