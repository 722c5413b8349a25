include: flowers102
task: flowers102_${method}
train:
  dataset: {split: train}
expand:
  method:
    probe:
      kind: linear_probe
      description: "Flowers-102: logistic regression on frozen embeddings."
    finetune:
      kind: fine_tuned_classification
      description: "Flowers-102: the image encoder fine-tuned by ALIGN's recipe."
