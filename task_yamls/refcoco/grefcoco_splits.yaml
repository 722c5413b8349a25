include: _grefcoco.yaml
task: grefcoco_${split}
kind: generalized_grounding
description: "gRefCOCO ${split}: the boxes of an expression with any number of targets, or none."
citation: "He et al. 2023, arXiv 2308.16182"
columns: {expression: sent}
box_format: xywh
generation:
  max_new_tokens: 512
expand:
  split:
    val: {dataset: {rows: 14229}}
    testA: {dataset: {rows: 19200}}
    testB: {dataset: {rows: 16063}}
