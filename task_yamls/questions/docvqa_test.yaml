include: docvqa.yaml
task: docvqa_test
description: "DocVQA test. Its answers are not public, so this writes a submission file and no score."
predict_only: true
dataset: {split: test, rows: 5188}
group_by: null
