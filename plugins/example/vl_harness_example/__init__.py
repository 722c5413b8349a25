"""An example plugin for vl-harness."""
