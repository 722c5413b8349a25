"""What users do with finished runs, from Python and from the command line."""
