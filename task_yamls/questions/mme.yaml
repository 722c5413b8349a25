task: mme
kind: vqa
version: 1
description: "MME: a pair of yes/no questions on each image. Perception is out of 2,000, and cognition out of 800."
citation: "Fu et al. 2023, arXiv 2306.13394"
dataset:
  path: lmms-lab-encoder/MME
  split: test
  rows: 2374
columns: {image: image, answers: answer, pair: "{{ category }}/{{ question_id }}"}
yes_no: true
group_column: pair
category_column: category
group_by: [category]
parser: mme
metrics: [perception, cognition, accuracy, "all_right:accuracy"]
generation: {max_new_tokens: 16}
prompt_sets:
  # The questions end with their own instruction.
  official: "{{ question }}"
  vlmevalkit: "{{ question }}"
  # lmms_eval/tasks/mme/utils.py, which follows LLaVA-1.5
  lmms_eval: |-
    {{ question | trim | replace(' Please answer yes or no.', '') }}
    Answer the question using a single word or phrase.
  # VLMEvalKit, vlmeval/vlm/smolvlm.py
  smolvlm: "{{ question | trim }}\nGive a very brief answer."
