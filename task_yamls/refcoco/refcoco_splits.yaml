include: _comprehension.yaml
task: refcoco_${split}
description: "RefCOCO ${split} (UNC partition): the box of a referring expression, one item for each sentence."
citation: "Yu et al. 2016, arXiv 1608.00272"
dataset:
  split: refcoco_unc_${split}
expand:
  stem: [refcoco]
  split:
    val:
      dataset: {rows: 10834}
      published:
        - {model: florence-community/Florence-2-base, scores: {accuracy@0.5: 0.539}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {accuracy@0.5: 0.563}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {accuracy@0.5: 0.926}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {accuracy@0.5: 0.934}, source: arXiv 2311.06242}
    testA:
      dataset: {rows: 5657}
      published:
        - {model: florence-community/Florence-2-base, scores: {accuracy@0.5: 0.584}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {accuracy@0.5: 0.616}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {accuracy@0.5: 0.948}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {accuracy@0.5: 0.953}, source: arXiv 2311.06242}
    testB:
      dataset: {rows: 5095}
      published:
        - {model: florence-community/Florence-2-base, scores: {accuracy@0.5: 0.497}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {accuracy@0.5: 0.514}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {accuracy@0.5: 0.915}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {accuracy@0.5: 0.920}, source: arXiv 2311.06242}
