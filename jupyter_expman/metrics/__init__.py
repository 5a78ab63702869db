"""The format of curves, its writer and its reader, and the patterns that read metrics from printed lines."""
