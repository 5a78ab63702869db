"""In the notebook: finds and pickles all that a function needs."""
