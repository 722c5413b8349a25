task: nocaps
kind: captioning
version: 1
description: "NoCaps validation: captions of 4,500 Open Images photos, many of things that COCO lacks."
citation: "Agrawal et al. 2019, arXiv 1812.08658"
dataset:
  path: lmms-lab-encoder/NoCaps
  split: validation
  rows: 4500
columns: {id: image_id, references: annotations_captions}
generation:
  max_new_tokens: 64
prompt_sets:
  # The benchmark has no prompt of its own. This is the usual one (lmms_eval/tasks/nocaps).
  official:
    prompt:
      default: &usual "Provide a one-sentence caption for the provided image."
      florence2: "<CAPTION>"  # so that its published figures also hold when this set is named
  lmms_eval: *usual
published:
  - {model: florence-community/Florence-2-base, scores: {cider: 1.187}, source: arXiv 2311.06242}
  - {model: the paper's large model, scores: {cider: 1.208}, source: arXiv 2311.06242}
  - {model: florence-community/Florence-2-base-ft, scores: {cider: 1.167}, source: arXiv 2311.06242}
  - {model: florence-community/Florence-2-large-ft, scores: {cider: 1.249}, source: arXiv 2311.06242}
