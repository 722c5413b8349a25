"""Segmentation: the mask of a referring expression, or of every class."""
