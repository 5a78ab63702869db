"""A Slurm site of four hosts, each with its own cache of the shared folder. It needs root."""


class FaultError(Exception):
    """The fault could not be planted just now."""
