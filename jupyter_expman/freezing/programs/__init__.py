"""Scripts and commands as the function of a run, with their parsers."""
