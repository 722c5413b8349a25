official:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]What colour is thing 0?"
  - - user: "[image]What colour is thing 1?"
  - - user: "[image]What colour is thing 2?"
vlmevalkit:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]What colour is thing 0?"
  - - user: "[image]What colour is thing 1?"
  - - user: "[image]What colour is thing 2?"
lmms_eval:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]What colour is thing 0?"
  - - user: "[image]What colour is thing 1?"
  - - user: "[image]What colour is thing 2?"
smolvlm:
  settings:
    max_new_tokens: 2048
  rows:
  - - user: "[image]What colour is thing 0?\nGive a very brief answer."
  - - user: "[image]What colour is thing 1?\nGive a very brief answer."
  - - user: "[image]What colour is thing 2?\nGive a very brief answer."
