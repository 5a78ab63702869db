"""What is patched inside a trial's processes."""
