"""Keeps the scripts of formats 1 and 2 loading. Their pickles name this class."""


class Argument:
    """What was read of one argument from a script's source. Nothing uses it."""
