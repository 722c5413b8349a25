task: ocrbench
kind: vqa
version: 1
description: "OCRBench: reading text, and questions on it. Reports give the count out of 1,000, or a tenth of it."
citation: "Liu et al. 2023, arXiv 2305.07895"
dataset:
  path: echo840/OCRBench
  split: test
  rows: 1000
columns: {image: image, answers: answer}
category_column: dataset
group_by: [question_type]
parser: verbatim
metrics: [ocrbench_accuracy]
generation: {max_new_tokens: 128}
prompt_sets:
  official: "{{ question }}"  # MultimodalOCR, OCRBench/example.py
  vlmevalkit: "{{ question }}"
  lmms_eval: "{{ question | trim }}"
  smolvlm:  # VLMEvalKit, vlmeval/vlm/smolvlm.py
    prompt: "{{ question | trim }}\nGive a very brief answer."
    generation: {max_new_tokens: 2048}
published:
  - model: HuggingFaceTB/SmolVLM-256M-Instruct
    scores: {ocrbench_accuracy: 0.526}
    source: its model card
    task_args: {prompt_set: smolvlm}
