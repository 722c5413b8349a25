"""Referring expressions with any number of targets, or none, as in gRefCOCO."""
