include: flickr30k_retrieval
task: flickr30k_retrieval_finetune
kind: fine_tuned_retrieval
description: "Flickr30K retrieval after contrastive fine-tuning on its training split, by ALIGN's recipe."
train:
  dataset: {path: clip-benchmark/wds_flickr30k, format: clip_benchmark, split: train}
recipe: {steps: 3000}
