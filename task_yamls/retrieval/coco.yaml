include: _coco_5k.yaml
task: coco_retrieval
kind: retrieval
description: "MSCOCO retrieval over all 5,000 images of the Karpathy test split at once, with all their captions."
citation: "Chen et al. 2015, arXiv 1504.00325; split by Karpathy and Fei-Fei 2015"
columns: {id: cocoid, image: filename, captions: raw}
local_layouts:
  # Karpathy's own file.
  - dataset:
      local: coco/karpathy*/dataset_coco.json
      options: {field: images}
      filter: split == 'test'
      media_root: {path: "http://images.cocodataset.org/val2014", local: coco/val2014}
    columns: {id: cocoid, image: filename, captions: sentences.*.raw}
published:
  - model: openai/clip-vit-base-patch32
    scores: {i2t_recall@1: 0.5012, i2t_recall@5: 0.7500, i2t_recall@10: 0.8352, t2i_recall@1: 0.3044, t2i_recall@5: 0.5594, t2i_recall@10: 0.6687}
    source: OpenCLIP's results
  - model: google/siglip-base-patch16-224
    scores: {i2t_recall@1: 0.6574, i2t_recall@5: 0.8542, i2t_recall@10: 0.9126, t2i_recall@1: 0.4778, t2i_recall@5: 0.7244, t2i_recall@10: 0.8100}
    source: OpenCLIP's results
  - model: kakaobrain/align-base
    scores: {i2t_recall@1: 0.612, t2i_recall@1: 0.431}
    source: Kakao Brain's coyo-align
