task: docvqa_val
kind: vqa
version: 1
description: "DocVQA validation: questions on scanned documents. Most reports give the test split."
citation: "Mathew et al. 2021, arXiv 2007.00398"
dataset:
  path: lmms-lab-encoder/DocVQA
  name: DocVQA
  split: validation
  rows: 5349
columns: {id: questionId, image: image}
group_by: [question_types]
parser: verbatim
metrics: [anls]
submission_format: docvqa
generation: {max_new_tokens: 32}
prompt_sets:
  # The benchmark has no instruction of its own. This is that of lmms_eval/tasks/docvqa and of VLMEvalKit.
  official: &short "{{ question }}\nAnswer the question using a single word or phrase."
  lmms_eval: *short
  vlmevalkit: *short
  # Our own wording of the rules that SmolVLM's authors give it (VLMEvalKit, vlmeval/vlm/smolvlm.py).
  smolvlm: |-
    Reply with the answer alone, as briefly as you can. Copy text from the image exactly, and use no full stops. Question: {{ question }}
    Answer the question using a single word or phrase.
