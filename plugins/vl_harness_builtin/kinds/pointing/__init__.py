"""Pointing: whether a point, or the centre of a box, lies on the thing that an expression names."""
