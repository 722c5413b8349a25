task: urban1k
kind: retrieval
version: 1
description: "Urban1K: 1,000 street scenes with long captions."
citation: "Zhang et al. 2024, Long-CLIP, arXiv 2403.15378"
license: "The dataset's own terms"
dataset:
  path: BeichenZhang/Urban1k
  file: Urban1k.zip
  local: Urban1k
  format: urban1k
  rows: 1000
  media_root: {path: BeichenZhang/Urban1k, file: Urban1k.zip, member: Urban1k, local: Urban1k}
