"""Random and Bayesian search, which choose the next trials; and pruning, which stops poor ones."""
