task: demo_retrieval
kind: retrieval
version: 1
description: "Drawn scenes: match images and captions. Scenes with the same caption tie, so text to image cannot reach 100."
license: MIT
dataset:
  format: drawn_scenes
  options: {count: 50}
columns:
  captions: caption
metrics: [t2i_recall@1, i2t_recall@1]
