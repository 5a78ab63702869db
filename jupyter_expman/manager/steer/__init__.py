"""Changing a run: stop, restart, scale, extend, rank and delete."""
