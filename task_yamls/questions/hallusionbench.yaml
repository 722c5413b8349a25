task: hallusionbench
kind: hallusionbench
version: 1
description: "HallusionBench's questions with an image. The official figure needs a grader."
citation: "Guan et al. 2023, arXiv 2310.14566"
license: "BSD-3-Clause"
dataset:
  path: lmms-lab-encoder/HallusionBench
  split: image
  rows: 951
columns: {image: image, answer: gt_answer}
group_by: [category, subcategory]
parser: lone_yes_no
generation: {max_new_tokens: 128}
prompt_sets:
  official: "{{ question }}"
  lmms_eval: "{{ question }}"
  vlmevalkit: "{{ question }}"
  # VLMEvalKit, vlmeval/vlm/smolvlm.py
  smolvlm: "{{ question | trim }}\nAnswer yes or no."
