include: _flickr8k.yaml
task: flickr8k_expert
description: "Flickr8K-Expert: agreement with 16,992 ratings of 5,664 pairs. The resampling is our reading."
dataset:
  options: {raters: experts}
  rows: 5664
published:
  - {model: openai/clip-vit-base-patch32, scores: {kendall_c: 0.512}, source: arXiv 2104.08718}
