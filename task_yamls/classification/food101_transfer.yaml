include: food101
task: food101_${method}
templates: null
train:
  dataset: {split: train, rows: 75750}
expand:
  method:
    probe:
      kind: linear_probe
      description: "Food-101: logistic regression on frozen embeddings."
    finetune:
      kind: fine_tuned_classification
      description: "Food-101: the image encoder fine-tuned by ALIGN's recipe."
