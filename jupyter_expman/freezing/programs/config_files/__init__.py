"""A configuration file whose keys a run sweeps. A copy differs only in the values that were given."""
