"""Gives each trial its own version of a file that several write."""
