"""Freezes a function or a script with all that it uses, checks it, and restores it in a worker."""
