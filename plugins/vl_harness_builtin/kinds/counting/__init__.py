"""Counting: a number in words or digits, or the number of boxes that a model finds."""
