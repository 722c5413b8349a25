"""Compositionality: true captions among foils, two images by two captions, and paraphrases without an image."""
