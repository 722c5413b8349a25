include: _segmentation.yaml
task: refcocog_seg_${split}
description: "RefCOCOg ${split} (UMD partition): the mask of a referring expression, one item for each sentence."
citation: "Mao et al. 2016, arXiv 1511.02283"
dataset:
  split: refcocog_umd_${split}
expand:
  stem: [refcocog]
  split:
    val:
      dataset: {rows: 4896}
    test:
      dataset: {rows: 9602}
