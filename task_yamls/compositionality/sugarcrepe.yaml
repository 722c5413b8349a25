group: sugarcrepe
description: "SugarCrepe: tell a caption from a fluent foil. The unweighted mean of the seven parts."
aggregate: mean
tasks: [sugarcrepe_add_att, sugarcrepe_add_obj, sugarcrepe_replace_att, sugarcrepe_replace_obj, sugarcrepe_replace_rel, sugarcrepe_swap_att, sugarcrepe_swap_obj]
also_report: [sugarcrepe_pooled]
published:
  - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.7949}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
