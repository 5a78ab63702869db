"""Reads and writes TensorBoard's event files."""
