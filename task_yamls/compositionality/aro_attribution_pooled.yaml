include: _aro_attribution.yaml
task: aro_attribution_pooled
description: "ARO: two attributes are swapped. As MTEB has it: pooled over all rows, with the images of its copy as they are."
dataset:
  path: mteb/ARO-Visual-Attribution
  revision: 25fe9b460426ff67cdb0608a737c94f8f49a901e
  split: test
metrics: [pairwise_accuracy, mean_over_types]
published:
  - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.5404}, source: "MTEB, on an earlier revision of these rows"}
