include: _comprehension.yaml
task: refcoco_plus_${split}
description: "RefCOCO+ ${split} (UNC partition): the box of a referring expression, one item for each sentence."
citation: "Yu et al. 2016, arXiv 1608.00272"
dataset:
  split: refcoco_plus_unc_${split}
expand:
  stem: [refcoco+]
  split:
    val:
      dataset: {rows: 10758}
      published:
        - {model: florence-community/Florence-2-base, scores: {accuracy@0.5: 0.515}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {accuracy@0.5: 0.536}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {accuracy@0.5: 0.868}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {accuracy@0.5: 0.883}, source: arXiv 2311.06242}
    testA:
      dataset: {rows: 5726}
      published:
        - {model: florence-community/Florence-2-base, scores: {accuracy@0.5: 0.564}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {accuracy@0.5: 0.579}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {accuracy@0.5: 0.917}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {accuracy@0.5: 0.929}, source: arXiv 2311.06242}
    testB:
      dataset: {rows: 4889}
      published:
        - {model: florence-community/Florence-2-base, scores: {accuracy@0.5: 0.479}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {accuracy@0.5: 0.499}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {accuracy@0.5: 0.822}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {accuracy@0.5: 0.836}, source: arXiv 2311.06242}
