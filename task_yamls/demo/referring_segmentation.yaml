task: demo_referring_segmentation
kind: referring_segmentation
version: 1
description: "Drawn scenes: the mask of a shape named by colour and form."
license: MIT
dataset:
  format: drawn_scenes
  options: {count: 50}
  unnest: objects
columns:
  expression: objects.name
  mask: objects.segmentation
generation:
  max_new_tokens: 128
