include: textvqa.yaml
task: textvqa_test
description: "TextVQA test. Its answers are not public, so this writes a submission file and no score."
predict_only: true
dataset: {split: test, rows: 5734}
normalize_submission: true  # as lmms-eval sends it
