task: coco_${name}
kind: detection
version: 1
citation: "Lin et al. 2014, arXiv 1405.0312"
license: "CC BY 4.0 for the annotations; each image keeps its own terms"
dataset:
  path: http://images.cocodataset.org/annotations/annotations_trainval2017.zip
  member: annotations/instances_val2017.json
  local: coco/annotations/instances_val2017.json
  format: coco
  rows: 5000
  media_root:
    path: http://images.cocodataset.org/val2017
    local: coco/val2017
generation:
  max_new_tokens: 1024
expand:
  name:
    detection:
      description: "COCO val2017 boxes. For a model that writes text, the confidence rule is our reading."
      iou_type: bbox
      published:
        - {model: florence-community/Florence-2-base, scores: {ap: 0.347}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {ap: 0.375}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {ap: 0.414}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {ap: 0.434}, source: arXiv 2311.06242}
    instance_segmentation:
      description: "COCO val2017 masks. A model that writes text detects first, then outlines each box."
      iou_type: segm
