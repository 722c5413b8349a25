# For any clip-benchmark/wds_* retrieval set: include this by name, and give `task` and `dataset.path`.
kind: retrieval
dataset:
  format: clip_benchmark
  split: test
