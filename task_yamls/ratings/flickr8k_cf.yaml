include: _flickr8k.yaml
task: flickr8k_cf
description: "Flickr8K-CF: agreement with the share of yes votes for 47,830 pairs. The resampling is our reading."
dataset:
  options: {raters: crowd}
  rows: 47830
metrics:
  - kendall_b
  - kendall_c
  - spearman
  - kendall_b_unclamped
  - kendall_c_unclamped
  - spearman_unclamped
  - kendall_b_resampled
  - kendall_b_spread
  - kendall_c_resampled
  - kendall_c_spread
  - spearman_resampled
  - spearman_spread
published:
  - {model: openai/clip-vit-base-patch32, scores: {kendall_b: 0.344}, source: arXiv 2104.08718}
