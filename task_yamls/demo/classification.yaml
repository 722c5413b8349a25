task: demo_classification
kind: classification
version: 1
description: "Drawn scenes: name the two colours."
license: MIT
dataset:
  format: drawn_scenes
  options: {count: 50}
templates: ["a {c}"]
metrics: [top1]
