"""Hands a trial's parameters to a program's own parser, and checks what that parser returns."""

VARIABLE = "EXPMAN_ARGUMENTS"  # what a command's Python is to deliver
