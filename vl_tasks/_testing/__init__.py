"""The checks behind `vl_tasks.testing`."""
