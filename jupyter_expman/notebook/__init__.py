"""The magic, the widget and the live display."""
