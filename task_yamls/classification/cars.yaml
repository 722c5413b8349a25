task: cars
kind: classification
version: 1
description: "Stanford Cars, zero-shot, with CLIP's prompts."
citation: "Krause et al. 2013"
license: "The dataset's own terms"
dataset:
  path: mteb/StanfordCars
  revision: 09ffe9bc7864d3f1e851529e5c4b7e05601a04fb
  split: test
  rows: 8041
templates:
  - "a photo of a {c}."
  - "a photo of the {c}."
  - "a photo of my {c}."
  - "i love my {c}!"
  - "a photo of my dirty {c}."
  - "a photo of my clean {c}."
  - "a photo of my new {c}."
  - "a photo of my old {c}."
published:
  - {model: openai/clip-vit-base-patch32, scores: {top1: 0.5963}, source: OpenCLIP's results}
  - {model: google/siglip-base-patch16-224, scores: {top1: 0.9081}, source: OpenCLIP's results}
