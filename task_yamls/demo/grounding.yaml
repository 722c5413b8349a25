task: demo_grounding
kind: grounding
version: 1
description: "Drawn scenes: the box of a shape named by colour and form."
license: MIT
dataset:
  format: drawn_scenes
  options: {count: 50}
  unnest: objects
columns:
  expression: objects.name
  box: objects.bbox
box_format: xywh
generation:
  max_new_tokens: 64
