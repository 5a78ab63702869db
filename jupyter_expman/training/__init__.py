"""The built-in trainer. Importing `plan` imports no torch."""
