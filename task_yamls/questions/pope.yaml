task: pope
kind: vqa
version: 1
description: "POPE: is an object in the photo? The headline is the mean of the F1s of its three sets."
citation: "Li et al. 2023, arXiv 2305.10355"
license: "MIT for the questions; each image keeps its own terms"
dataset:
  path: lmms-lab-encoder/POPE
  split: test
  rows: 9000
columns: {image: image, answers: answer}
yes_no: true
category_column: category
group_by: [category]
parser: pope
metrics: ["category_mean:f1", f1, accuracy, precision, recall, yes_ratio]
generation: {max_new_tokens: 128}
prompt_sets:
  # The instruction of LLaVA-1.5, whose figures papers compare with.
  official: "{{ question }}\nAnswer the question using a single word or phrase."
  lmms_eval: "{{ question | trim }}\nAnswer the question using a single word or phrase."
  # VLMEvalKit adds nothing, also for SmolVLM, unless a model's class does.
  vlmevalkit: "{{ question }}"
  smolvlm: "{{ question }}"
