task: textcaps
kind: captioning
version: 1
description: "TextCaps validation: captions that need the text in the photo."
citation: "Sidorov et al. 2020, arXiv 2003.12462"
dataset:
  path: lmms-lab-encoder/TextCaps
  split: val
  rows: 3166
columns: {id: image_id, references: caption_str}
generation:
  max_new_tokens: 64
prompt_sets:
  # The benchmark has no prompt of its own. This is the usual one (lmms_eval/tasks/textcaps).
  official:
    prompt:
      default: &usual "Provide a one-sentence caption for the provided image."
      florence2: "<CAPTION>"  # so that its published figures also hold when this set is named
  lmms_eval: *usual
published:
  - {model: florence-community/Florence-2-base, scores: {cider: 0.701}, source: arXiv 2311.06242}
  - {model: the paper's large model, scores: {cider: 0.728}, source: arXiv 2311.06242}
  - {model: florence-community/Florence-2-base-ft, scores: {cider: 1.439}, source: arXiv 2311.06242}
  - {model: florence-community/Florence-2-large-ft, scores: {cider: 1.511}, source: arXiv 2311.06242}
