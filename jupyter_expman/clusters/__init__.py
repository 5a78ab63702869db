"""The only code that starts, lists or ends jobs."""
