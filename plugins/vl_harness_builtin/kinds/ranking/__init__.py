"""Candidate ranking: a query against its own list or a corpus, as in MMEB."""
