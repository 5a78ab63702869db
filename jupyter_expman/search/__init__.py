"""Which parameters come next, and which trials to prune."""
