"""What the form for a new run shows. Nothing here imports the user's code, or starts a process."""
