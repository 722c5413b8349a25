task: food101
kind: classification
version: 1
description: "Food-101, zero-shot, with CLIP's prompts."
citation: "Bossard et al. 2014"
license: "The dataset's own terms"
dataset:
  path: mteb/food101
  revision: 7cca05bfde8fdad4a9b39ed14a881c800cc1dca2
  split: validation
  rows: 25250
templates:
  - "a photo of {c}, a type of food."
published:
  - {model: openai/clip-vit-base-patch32, scores: {top1: 0.84}, source: OpenCLIP's results}
  - {model: google/siglip-base-patch16-224, scores: {top1: 0.9162}, source: OpenCLIP's results}
