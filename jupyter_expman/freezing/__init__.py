"""A function with its modules: capture, check, restore."""
