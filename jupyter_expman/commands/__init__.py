"""One grammar for the magic and the shell."""
