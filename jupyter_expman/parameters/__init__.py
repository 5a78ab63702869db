"""What a user sweeps: grids, distributions, values as text, `where`, and tables."""
