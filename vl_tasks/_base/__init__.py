"""Plumbing that knows nothing of evaluation: errors, files, progress and templates."""
