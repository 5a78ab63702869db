"""The format of curves, with its writer and its reader."""
