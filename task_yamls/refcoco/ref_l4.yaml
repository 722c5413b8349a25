include: _ref_l4.yaml
task: ref_l4
description: "Ref-L4, validation and test together: the box of a long referring expression, in 365 classes."
dataset: {split: val+test, rows: 45341}
