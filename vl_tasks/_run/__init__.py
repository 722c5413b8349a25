"""The order of the steps of `run`, `score` and their like."""
