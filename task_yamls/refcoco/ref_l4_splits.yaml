include: _ref_l4.yaml
task: ref_l4_${split}
description: "Ref-L4 ${split}: the box of a long referring expression."
dataset:
  split: ${split}
expand:
  split:
    val: {dataset: {rows: 13420}}
    test: {dataset: {rows: 31921}}
