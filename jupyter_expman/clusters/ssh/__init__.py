"""Reaches a cluster through the system's `ssh`."""
