include: flickr30k_caption
task: flickr30k_retrieval
kind: retrieval
description: "Flickr30K retrieval on the 1,000 images of the Karpathy test split."
generation: null
columns: {references: null, captions: raw}
local_layouts:
  # IGLUE's file.
  - dataset:
      local: flickr30k/annotations/test_ann.jsonl
      media_root: {local: flickr30k/flickr30k-images}
    columns: {image: img_path, captions: sentences}
published:
  - model: openai/clip-vit-base-patch32
    scores: {i2t_recall@1: 0.7890, i2t_recall@5: 0.9490, i2t_recall@10: 0.9820, t2i_recall@1: 0.5878, t2i_recall@5: 0.8356, t2i_recall@10: 0.9002}
    source: OpenCLIP's results
  - model: google/siglip-base-patch16-224
    scores: {i2t_recall@1: 0.8910, i2t_recall@5: 0.9800, i2t_recall@10: 0.9930, t2i_recall@1: 0.7468, t2i_recall@5: 0.9230, t2i_recall@10: 0.9562}
    source: OpenCLIP's results
  - model: kakaobrain/align-base
    scores: {i2t_recall@1: 0.881, t2i_recall@1: 0.732}
    source: Kakao Brain's coyo-align
