"""The process that runs attempts, one fork each."""
