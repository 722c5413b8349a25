include: _comprehension.yaml
task: refcocog_${split}
description: "RefCOCOg ${split} (UMD partition): the box of a referring expression, one item for each sentence."
citation: "Mao et al. 2016, arXiv 1511.02283"
dataset:
  split: refcocog_umd_${split}
expand:
  stem: [refcocog]
  split:
    val:
      dataset: {rows: 4896}
      published:
        - {model: florence-community/Florence-2-base, scores: {accuracy@0.5: 0.663}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {accuracy@0.5: 0.680}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {accuracy@0.5: 0.898}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {accuracy@0.5: 0.912}, source: arXiv 2311.06242}
    test:
      dataset: {rows: 9602}
      # The paper's 82.2 for base-ft repeats another cell of its table, and is left out as a likely misprint.
      published:
        - {model: florence-community/Florence-2-base, scores: {accuracy@0.5: 0.651}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {accuracy@0.5: 0.670}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {accuracy@0.5: 0.917}, source: arXiv 2311.06242}
