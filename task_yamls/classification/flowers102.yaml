include: _clip_benchmark
task: flowers102
version: 1
description: "Flowers-102, zero-shot, with CLIP's prompt."
citation: "Nilsback and Zisserman 2008"
license: "The dataset's own terms"
dataset:
  path: clip-benchmark/wds_vtab-flowers
  rows: 6149
metrics: [mean_per_class, top1, top5]
published:
  - {model: openai/clip-vit-base-patch32, scores: {mean_per_class: 0.667}, source: OpenCLIP's results}
  - {model: google/siglip-base-patch16-224, scores: {mean_per_class: 0.8549}, source: OpenCLIP's results}
