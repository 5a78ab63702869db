"""Which parameters come next."""
