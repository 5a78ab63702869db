"""Between a run's job folder and its project: refresh, wait, download and clean up."""
