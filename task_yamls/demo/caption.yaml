task: demo_caption
kind: captioning
version: 1
description: "Drawn scenes: name the two shapes."
license: MIT
dataset:
  format: drawn_scenes
  options: {count: 50}
generation:
  max_new_tokens: 32
