"""The files that Python runs from a run's `runtime.zip`. Nothing imports them."""
