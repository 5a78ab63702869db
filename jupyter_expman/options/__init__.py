"""The options of a run, declared once for Python, the command and the magic."""
