"""What is worked out from a run's results: seeds, importance, bands and curves."""
