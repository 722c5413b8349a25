task: infovqa_val
kind: vqa
version: 1
description: "InfographicVQA validation: questions on infographics. Most reports give the test split."
citation: "Mathew et al. 2022, arXiv 2104.12756"
dataset:
  path: lmms-lab-encoder/DocVQA
  name: InfographicVQA
  split: validation
  rows: 2801
# The source's answer_type is a list of where the answer stands, and not VQA's column of that name.
columns: {id: questionId, image: image, answer_type: "{{ '' }}"}
group_by: [answer_type]
parser: verbatim
metrics: [anls]
submission_format: docvqa
generation: {max_new_tokens: 32}
prompt_sets:
  # The benchmark has no instruction of its own. This is that of lmms_eval/tasks/infovqa and of VLMEvalKit.
  official: &short "{{ question }}\nAnswer the question using a single word or phrase."
  lmms_eval: *short
  vlmevalkit: *short
  # VLMEvalKit, vlmeval/vlm/smolvlm.py
  smolvlm: "{{ question }}\nAnswer the question using a single word or phrase.\nGive a very brief answer."
