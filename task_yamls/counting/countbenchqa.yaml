task: countbenchqa
kind: counting
version: 1
description: "CountBenchQA: how many things a picture shows, from 2 to 10. The caption, which states the count, is never shown."
citation: "Beyer et al. 2024, arXiv 2407.07726; images by Paiss et al. 2023, arXiv 2302.12066"
# 491 of the original 540 images could still be fetched when this copy was made.
dataset:
  path: vikhyatk/CountBenchQA
  split: test
  rows: 491
group_by: [number]
# Room for the boxes of a model that counts by detecting.
generation: {max_new_tokens: 128}
prompt_sets:
  # The benchmark has no instruction of its own. This is that of lmms-eval's `countbenchqa`, without the caption.
  official: "{{ question }}\nAnswer with a single number."
  # lmms_eval/tasks/countbench/countbench.yaml
  lmms_eval: "Look at the image carefully and count the objects. Answer with just a number, without any additional text. {{ question | trim }}"
