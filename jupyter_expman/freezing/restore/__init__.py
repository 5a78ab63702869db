"""In the trial: puts back what was frozen."""
