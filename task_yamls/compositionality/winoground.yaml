task: winoground
kind: caption_matching
version: 1
description: "Winoground: match two images with two captions that have the same words in another order."
citation: "Thrush et al. 2022, Winoground, arXiv 2204.03162"
license: "its own licence agreement, which has to be accepted on the Hub"
dataset:
  path: facebook/winoground
  revision: b400e173549071916ad1b3d449293bc8d8b4b763
  split: test
  rows: 400
published:
  - {model: google/siglip-base-patch16-224, scores: {text_score: 0.33, image_score: 0.1275, group_score: 0.1025}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
