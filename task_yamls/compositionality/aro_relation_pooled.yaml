include: _aro_relation.yaml
task: aro_relation_pooled
description: "ARO: the two sides of a relation are swapped. As MTEB has it: pooled over all rows, with the images of its copy as they are."
dataset:
  path: mteb/ARO-Visual-Relation
  revision: 53c1115ab5871ab33b09d5bb8856236d46bdaf2d
  split: test
metrics: [pairwise_accuracy, mean_over_types]
published:
  - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.4624}, source: "MTEB, on an earlier revision of these rows"}
