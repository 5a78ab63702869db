"""Gives each trial its own files, though several of them write one path."""
