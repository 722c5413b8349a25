task: gqa
kind: vqa
version: 1
description: "GQA's balanced test-dev questions, which are composed from scene graphs."
citation: "Hudson and Manning 2019, arXiv 1902.09506"
dataset:
  path: lmms-lab-encoder/GQA
  name: testdev_balanced_instructions
  split: testdev
  rows: 12578
  join: {name: testdev_balanced_images, column: imageId, key: id}
columns: {image: image, answers: [answer]}
parser: verbatim
metrics: [gqa_accuracy, strict_match]
generation: {max_new_tokens: 16}
prompt_sets:
  # The benchmark has no instruction of its own. This is that of LLaVA-1.5, lmms_eval/tasks/gqa and VLMEvalKit.
  official: &short "{{ question }}\nAnswer the question using a single word or phrase."
  lmms_eval: *short
  vlmevalkit: *short
  smolvlm: *short
