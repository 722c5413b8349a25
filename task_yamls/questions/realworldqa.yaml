task: realworldqa
kind: multiple_choice
version: 1
description: "RealWorldQA: questions on everyday and driving scenes, answered by a letter or a word. Scored as in lmms-eval."
citation: "xAI 2024, Grok-1.5 Vision Preview"
license: "CC BY-ND 4.0"
dataset:
  path: lmms-lab-encoder/RealWorldQA
  split: test
  rows: 765
columns:
  image: image
  answer: "{{ answer | trim | upper if answer | trim | upper in ['A', 'B', 'C', 'D'] else answer }}"
# The options stand in the question. A row whose answer is none of these letters is open.
letters: ABCD
answer_format: letter
open_match: realworldqa
parser: lmms_eval
metrics: [accuracy]
generation:
  max_new_tokens: 16
prompt_sets:
  official: "{{ question }}"  # which ends in its own instruction
  # lmms-eval: tasks/realworldqa/utils.py
  lmms_eval: "{{ question | trim }}"
  # VLMEvalKit: vlmeval/dataset/image_mcq.py, for a row whose options are not listed apart
  vlmevalkit: "Question: {{ question }}\n"
