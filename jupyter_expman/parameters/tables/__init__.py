"""Trials that are given row by row."""
