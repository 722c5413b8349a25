"""The parsers of answers in words: a pattern, a JSON field, an option's letter, and yes or no."""
