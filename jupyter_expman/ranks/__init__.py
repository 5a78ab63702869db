"""Workers that share a trial."""
