"""Trials that are given row by row: in a list of dicts, a DataFrame, a CSV file or a workbook."""
