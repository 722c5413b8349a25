task: vizwiz_val
kind: vqa
version: 1
description: "VizWiz validation: questions by blind people on their own photos, many of which cannot be answered."
citation: "Gurari et al. 2018, arXiv 1802.08218"
license: "CC BY 4.0"
dataset:
  path: lmms-lab-encoder/VizWiz-VQA
  split: val
  rows: 4319
columns: {id: question_id, image: image}
parser: verbatim
metrics: [vizwiz_accuracy, textvqa_accuracy]
submission_format: vizwiz
group_by: [category]
generation: {max_new_tokens: 32}
prompt_sets:
  # The benchmark has no instruction of its own. This is the usual one.
  official: |-
    {{ question }}
    When the provided information is insufficient, respond with 'Unanswerable'.
    Answer the question using a single word or phrase.
  # lmms_eval/tasks/vizwiz_vqa/utils.py
  lmms_eval: |-
    {{ question | capitalize }}
    When the provided information is insufficient, respond with 'Unanswerable'.
    Answer the question using a single word or phrase.
