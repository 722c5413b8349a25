official:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
lmms_eval:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
vlmevalkit:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
smolvlm:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]Reply with the answer alone, as briefly as you can. Copy text from the image exactly, and use no full stops. Question: What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]Reply with the answer alone, as briefly as you can. Copy text from the image exactly, and use no full stops. Question: What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]Reply with the answer alone, as briefly as you can. Copy text from the image exactly, and use no full stops. Question: What colour is thing 2?\nAnswer the question using a single word or phrase."
