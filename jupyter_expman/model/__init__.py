"""Plain values: specs, statuses, events."""
