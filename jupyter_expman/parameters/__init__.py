"""The parameters of a sweep: grids, distributions, values as text, `where`, and tables of trials."""
