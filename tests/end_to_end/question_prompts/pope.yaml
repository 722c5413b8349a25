official:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]Is there a thing 0 in the image?\nAnswer the question using a single word or phrase."
  - - user: "[image]Is there a thing 1 in the image?\nAnswer the question using a single word or phrase."
  - - user: "[image]Is there a thing 2 in the image?\nAnswer the question using a single word or phrase."
lmms_eval:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]Is there a thing 0 in the image?\nAnswer the question using a single word or phrase."
  - - user: "[image]Is there a thing 1 in the image?\nAnswer the question using a single word or phrase."
  - - user: "[image]Is there a thing 2 in the image?\nAnswer the question using a single word or phrase."
vlmevalkit:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]Is there a thing 0 in the image?"
  - - user: "[image]Is there a thing 1 in the image?"
  - - user: "[image]Is there a thing 2 in the image?"
smolvlm:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]Is there a thing 0 in the image?"
  - - user: "[image]Is there a thing 1 in the image?"
  - - user: "[image]Is there a thing 2 in the image?"
