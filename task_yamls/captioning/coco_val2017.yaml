task: coco_caption_val2017
kind: captioning
version: 1
description: "COCO captions on the 5,000 images of val2017, which is not the Karpathy split."
citation: "Chen et al. 2015, arXiv 1504.00325"
license: "CC BY 4.0 for the captions; each image keeps its own terms"
dataset:
  path: http://images.cocodataset.org/annotations/annotations_trainval2017.zip
  member: annotations/captions_val2017.json
  local: coco/annotations/captions_val2017.json
  format: coco
  rows: 5000
  media_root:
    path: http://images.cocodataset.org/val2017
    local: coco/val2017
generation:
  max_new_tokens: 64
