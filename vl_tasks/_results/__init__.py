"""The record of a run, its files, and the tables and pages that show it."""
