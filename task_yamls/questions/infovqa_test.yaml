include: infovqa.yaml
task: infovqa_test
description: "InfographicVQA test. Its answers are not public, so this writes a submission file and no score."
predict_only: true
dataset: {split: test, rows: 3288}
group_by: null
