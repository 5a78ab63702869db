"""Replays learning curves through a search, in simulated time."""
