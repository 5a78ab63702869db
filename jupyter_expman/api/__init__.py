"""The Python interface: thin, over the manager and the views."""
