task: chartqa
kind: vqa
version: 1
description: "ChartQA test: questions on charts, half by people and half generated."
citation: "Masry et al. 2022, arXiv 2203.10244"
license: "GPL-3.0"
dataset:
  path: lmms-lab-encoder/ChartQA
  split: test
  rows: 2500
# As a list of one column, so that an answer such as "[Germany, France]" stays one text.
columns: {image: image, answers: [answer]}
group_by: [type]
parser: verbatim
metrics: [relaxed_accuracy]
generation: {max_new_tokens: 32}
prompt_sets:
  # The benchmark has no instruction of its own. This is the usual one (VLMEvalKit, vlmeval/dataset/image_vqa.py).
  official: &short "{{ question }}\nAnswer the question using a single word or phrase."
  vlmevalkit: *short
  lmms_eval:  # lmms_eval/tasks/chartqa/chartqa.yaml
    prompt: "{{ question }}\nAnswer the question with a single word."
    generation: {max_new_tokens: 16}
  # Our own wording of the rules that SmolVLM's authors give it (VLMEvalKit, vlmeval/vlm/smolvlm.py).
  smolvlm: |-
    Answer the question below, and keep to these rules:
    -Use as few words as you can.
    -Copy text from the chart exactly, and give a label in full.
    -If the question asks for yes or no, reply Yes or No.
    -Write numbers in digits, without units.
    -Write a ratio as a decimal, and a percentage as its number alone.
    -Write several items as a list in square brackets.
    -Never end the answer with a full stop.
    Question: {{ question }}
    Answer the question using a single word or phrase.
