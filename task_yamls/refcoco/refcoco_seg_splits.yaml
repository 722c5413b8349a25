include: _segmentation.yaml
task: refcoco_seg_${split}
description: "RefCOCO ${split} (UNC partition): the mask of a referring expression, one item for each sentence."
citation: "Yu et al. 2016, arXiv 1608.00272"
dataset:
  split: refcoco_unc_${split}
expand:
  stem: [refcoco]
  split:
    val:
      dataset: {rows: 10834}
      published:
        - {model: florence-community/Florence-2-base, scores: {mean_iou: 0.346}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {mean_iou: 0.358}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {mean_iou: 0.780}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {mean_iou: 0.805}, source: arXiv 2311.06242}
    testA:
      dataset: {rows: 5657}
    testB:
      dataset: {rows: 5095}
