include: coco_retrieval
task: coco_retrieval_finetune
kind: fine_tuned_retrieval
description: "MSCOCO retrieval after contrastive fine-tuning on its training split, by ALIGN's recipe."
train:
  dataset: {path: clip-benchmark/wds_mscoco_captions, format: clip_benchmark, split: train}
recipe: {steps: 6000}
