task: mmbench_dev
kind: multiple_choice
version: 1
description: "MMBench 1.0, English dev split. A question is right only in all rotations of its options."
citation: "Liu et al. 2023, arXiv 2307.06281"
dataset:
  path: lmms-lab-encoder/MMBench
  name: en
  split: dev
  rows: 4329
columns:
  id: index
  image: image
  choices: [A, B, C, D]
  rotation_of: "{{ index | int(none) % 1000000 }}"
circular: true
answer_format: letter
parser: vlmevalkit
ask_grader: true
submission: mmbench
metrics: [accuracy, first_rotation_accuracy, rotation_accuracy, accuracy_with_guessing]
group_by: [L2-category, category]
generation:
  max_new_tokens: 1024
prompt_sets:
  # VLMEvalKit is the official harness: vlmeval/dataset/image_mcq.py
  official: &vlmevalkit "{% if hint is string and hint not in ('', 'nan') %}Hint: {{ hint }}\n{% endif %}\
    Question: {{ question }}\nOptions:\n{{ lettered_choices }}\n\
    Please select the correct answer from the options above. \n"
  vlmevalkit: *vlmevalkit
  lmms_eval:  # lmms_eval/tasks/mmbench
    prompt: "{% if hint is string and hint != 'nan' %}{{ hint }} {% endif %}{{ question }} There are several options:\n\
      {{ lettered_choices }}\n\nAnswer with the option's letter from the given choices directly."
    generation: {until: ["ASSISTANT:"]}
