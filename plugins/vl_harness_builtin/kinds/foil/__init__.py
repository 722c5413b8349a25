"""Foils: whether a model prefers a caption to a slightly altered one, as in VALSE."""
