task: pets
kind: classification
version: 1
description: "Oxford-IIIT Pets, zero-shot, with CLIP's prompts."
citation: "Parkhi et al. 2012"
license: "The dataset's own terms"
dataset:
  path: mteb/OxfordPets
  revision: 557b480fae8d69247be74d9503b378a09425096f
  split: test
  rows: 3669
templates:
  - "a photo of a {c}, a type of pet."
metrics: [mean_per_class, top1, top5]
published:
  - {model: openai/clip-vit-base-patch32, scores: {mean_per_class: 0.87}, source: OpenCLIP's results}
  - {model: google/siglip-base-patch16-224, scores: {mean_per_class: 0.942}, source: OpenCLIP's results}
