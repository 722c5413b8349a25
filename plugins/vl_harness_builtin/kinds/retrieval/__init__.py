"""Retrieval: images or videos and their captions, ranked against each other."""
