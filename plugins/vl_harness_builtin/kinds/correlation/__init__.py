"""Correlation: how well a caption metric agrees with human ratings."""
