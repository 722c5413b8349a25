task: naturalbench
kind: naturalbench
version: 1
description: "NaturalBench: two questions about each of two photos, so that no blind answer gets all four right."
citation: "Li et al. 2024, NaturalBench, arXiv 2410.14669"
dataset:
  path: BaiqiL/NaturalBench
  split: train
  rows: 1900
columns:
  image_0: Image_0
  image_1: Image_1
  question_0: Question_0
  question_1: Question_1
  question_type: Question_Type
  answers: [Image_0_Question_0, Image_1_Question_0, Image_0_Question_1, Image_1_Question_1]
group_by: [Question_Type]
generation: {max_new_tokens: 128}
prompt_sets:
  # naturalbench_vqa.py of Baiqi-Li/NaturalBench, which puts no space between the two.
  official: "{{ question }}{{ instruction }}"
  # lmms_eval/tasks/naturalbench
  lmms_eval:
    prompt: "{{ question }} {{ instruction }}"
    generation: {max_new_tokens: 16}
