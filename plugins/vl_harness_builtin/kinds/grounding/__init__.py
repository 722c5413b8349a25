"""Grounding: the box of a referring expression, or of each phrase of a caption."""
