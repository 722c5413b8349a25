include: sugarcrepe.yaml
group: sugarcrepe_pooled
description: "SugarCrepe, pooled over the rows of all seven parts, as MTEB reports it."
aggregate: weighted_mean
also_report: []
published:
  - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.8372}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
