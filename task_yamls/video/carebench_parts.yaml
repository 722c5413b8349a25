task: carebench_${part}
kind: retrieval
version: 1
description: "CaReBench: 1,000 videos with their detailed ${part} captions."
citation: "Xu et al. 2025, arXiv 2501.00513"
license: "The dataset's own terms"
dataset:
  path: MCG-NJU/CaReBench
  revision: &commit 8cf3e1d216791a1fe6a2a3383a0d077d62b7ff1c
  file: json/metadata.json
  rows: 1000
  media_root:
    path: MCG-NJU/CaReBench
    revision: *commit
    file: videos/videos.zip
    local: carebench/videos
frames: 32
expand:
  part:
    general:
      columns: {captions: caption}
      published:
        - {model: openai/clip-vit-base-patch16, scores: {t2v_recall@1: 0.457, v2t_recall@1: 0.484}, source: "CaReBench's site"}
    spatial:
      columns: {captions: spatial_caption}
      published:
        - {model: openai/clip-vit-base-patch16, scores: {t2v_recall@1: 0.456, v2t_recall@1: 0.476}, source: "CaReBench's site"}
    temporal:
      columns: {captions: temporal_caption}
      published:
        - {model: openai/clip-vit-base-patch16, scores: {t2v_recall@1: 0.303, v2t_recall@1: 0.358}, source: "CaReBench's site"}
