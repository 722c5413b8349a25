include: pets
task: pets_${method}
templates: null
train:
  dataset: {split: train, rows: 3680}
expand:
  method:
    probe:
      kind: linear_probe
      description: "Oxford-IIIT Pets: logistic regression on frozen embeddings."
    finetune:
      kind: fine_tuned_classification
      description: "Oxford-IIIT Pets: the image encoder fine-tuned by ALIGN's recipe."
