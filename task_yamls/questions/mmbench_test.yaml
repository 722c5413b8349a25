include: mmbench_dev.yaml
task: mmbench_test
description: "MMBench 1.0, English test split. The Hub's copy has no answers, so this writes a submission file and no score."
predict_only: true
dataset:
  split: test
  rows: null
