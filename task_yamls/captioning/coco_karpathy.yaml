task: coco_caption_karpathy
kind: captioning
version: 1
description: "COCO captions on the 5,000 images of the Karpathy test split."
citation: "Chen et al. 2015, arXiv 1504.00325; split by Karpathy and Fei-Fei 2015"
license: "CC BY 4.0 for the captions; each image keeps its own terms"
dataset:
  path: yerevann/coco-karpathy
  revision: 448fdb1bc7b2d09e46881c4541a14d796a3d41e8
  split: test
  rows: 5000
  media_root: &val2014
    path: http://images.cocodataset.org/val2014
    local: coco/val2014
columns: {id: cocoid, image: filename, references: sentences}
local_layouts:
  # Karpathy's own file.
  - dataset:
      local: coco/karpathy*/dataset_coco.json
      options: {field: images}
      filter: split == 'test'
      media_root: *val2014
    columns: {id: cocoid, image: filename, references: sentences.*.raw}
generation:
  max_new_tokens: 64
published:
  - {model: florence-community/Florence-2-base, scores: {cider: 1.330}, source: arXiv 2311.06242}
  - {model: the paper's large model, scores: {cider: 1.356}, source: arXiv 2311.06242}
  - {model: florence-community/Florence-2-base-ft, scores: {cider: 1.400}, source: arXiv 2311.06242}
  - {model: florence-community/Florence-2-large-ft, scores: {cider: 1.433}, source: arXiv 2311.06242}
