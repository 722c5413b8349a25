official:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
lmms_eval:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
vlmevalkit:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
smolvlm:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
