include: cars
task: cars_${method}
templates: null
train:
  dataset: {split: train, rows: 8144}
expand:
  method:
    probe:
      kind: linear_probe
      description: "Stanford Cars: logistic regression on frozen embeddings."
    finetune:
      kind: fine_tuned_classification
      description: "Stanford Cars: the image encoder fine-tuned by ALIGN's recipe."
