"""One job of a run: it keeps its workers going, and starts a driver if the run has none."""
