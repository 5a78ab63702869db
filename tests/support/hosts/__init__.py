"""A Slurm site of four hosts, each with its own cache of the shared folder. It needs root."""
