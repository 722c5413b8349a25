group: valse
description: "VALSE: tell a caption from its foil. The unweighted mean of the 11 parts, as in the paper."
aggregate: mean
tasks:
  - valse_existence
  - valse_plurals
  - valse_counting_hard
  - valse_counting_small_quant
  - valse_counting_adversarial
  - valse_relations
  - valse_action_replacement
  - valse_actant_swap
  - valse_coreference_standard
  - valse_coreference_hard
  - valse_foil_it
published:
  - {model: CLIP, scores: {pairwise_accuracy: 0.640}, source: arXiv 2112.07566}
  - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.6791}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
  - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.601}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
