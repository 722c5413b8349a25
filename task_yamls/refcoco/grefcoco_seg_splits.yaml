include: _grefcoco.yaml
task: grefcoco_seg_${split}
kind: generalized_segmentation
description: "gRefCOCO ${split}: the mask of an expression with any number of targets, or none."
citation: "Liu et al. 2023, arXiv 2306.00968"
# The authors' code for masks reads the sentence as it was typed, and that for boxes its cleaned form.
columns: {expression: raw}
expand:
  split:
    val: {dataset: {rows: 14229}}
    testA: {dataset: {rows: 19200}}
    testB: {dataset: {rows: 16063}}
