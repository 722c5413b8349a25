"""`vl-harness view`: pages on loopback that show the scores and samples of finished runs."""
