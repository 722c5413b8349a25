include: _segmentation.yaml
task: refcoco_plus_seg_${split}
description: "RefCOCO+ ${split} (UNC partition): the mask of a referring expression, one item for each sentence."
citation: "Yu et al. 2016, arXiv 1608.00272"
dataset:
  split: refcoco_plus_unc_${split}
expand:
  stem: [refcoco+]
  split:
    val:
      dataset: {rows: 10758}
    testA:
      dataset: {rows: 5726}
    testB:
      dataset: {rows: 4889}
