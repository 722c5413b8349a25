task: sharegpt4v
kind: retrieval
version: 1
description: "ShareGPT4V: its first 1,000 captions, as in Long-CLIP. That UNITE uses the same is our reading."
citation: "Chen et al. 2023, arXiv 2311.12793"
license: "The dataset's own terms; the images are under those of SA-1B"
dataset:
  path: Lin-Chen/ShareGPT4V
  file: share-captioner_coco_lcs_sam_1246k_1107.json
  local: sharegpt4v/share-captioner_coco_lcs_sam_1246k_1107.json
  format: sharegpt4v
  rows: 1000
  media_root:
    local: sharegpt4v
    manual: "Get the SA-1B images from https://ai.meta.com/datasets/segment-anything-downloads/ and lay them out by the paths in the captions."
