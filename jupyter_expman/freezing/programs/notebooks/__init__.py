"""A notebook as the function of a run."""
