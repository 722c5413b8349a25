"""Standard errors, intervals and paired tests."""
