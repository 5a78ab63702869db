"""A run in words and plain tables."""
