task: textvqa_val
kind: vqa
version: 1
description: "TextVQA validation: questions on text in photos, with ten human answers each."
citation: "Singh et al. 2019, arXiv 1904.08920"
license: "CC BY 4.0"
dataset:
  path: lmms-lab-encoder/textvqa
  split: validation
  rows: 5000
columns: {id: question_id, image: image}
parser: verbatim
metrics: [textvqa_accuracy]
submission_format: textvqa
generation: {max_new_tokens: 32}
prompt_sets:
  # The benchmark has no instruction of its own. This is the usual one (VLMEvalKit, vlmeval/dataset/image_vqa.py).
  official: &short "{{ question }}\nAnswer the question using a single word or phrase."
  vlmevalkit: *short
  # lmms_eval/tasks/textvqa/utils.py
  lmms_eval: "{{ question | capitalize }}\nAnswer the question using a single word or phrase."
  # With the OCR tokens, as for LLaVA-1.5's figures, in the form of lmms-eval's option `ocr`.
  llava: |-
    {{ question | capitalize }}
    Reference OCR token: {{ ocr_tokens | join(', ') }}
    Answer the question using a single word or phrase.
  # Our own wording of the rules that SmolVLM's authors give it (VLMEvalKit, vlmeval/vlm/smolvlm.py).
  smolvlm: |-
    Answer the question below from what the image shows, and keep to these rules:
    -Use one or two words if you can.
    -If the question asks for yes or no, reply Yes or No.
    -If it asks for the time, give the time that the image shows.
    -Use no quotation marks, and never end the answer with a full stop.
    Question: {{ question }}
    Answer the question using a single word or phrase.
