# For any clip-benchmark/wds_* classification set: include this by name, and give `task` and `dataset.path`.
kind: classification
dataset:
  format: clip_benchmark
  split: test
