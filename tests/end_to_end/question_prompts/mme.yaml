official:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]Is thing 0 blue? Please answer yes or no."
  - - user: "[image]Is thing 0 red? Please answer yes or no."
  - - user: "[image]Is thing 1 blue? Please answer yes or no."
  - - user: "[image]Is thing 1 red? Please answer yes or no."
vlmevalkit:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]Is thing 0 blue? Please answer yes or no."
  - - user: "[image]Is thing 0 red? Please answer yes or no."
  - - user: "[image]Is thing 1 blue? Please answer yes or no."
  - - user: "[image]Is thing 1 red? Please answer yes or no."
lmms_eval:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]Is thing 0 blue?\nAnswer the question using a single word or phrase."
  - - user: "[image]Is thing 0 red?\nAnswer the question using a single word or phrase."
  - - user: "[image]Is thing 1 blue?\nAnswer the question using a single word or phrase."
  - - user: "[image]Is thing 1 red?\nAnswer the question using a single word or phrase."
smolvlm:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]Is thing 0 blue? Please answer yes or no.\nGive a very brief answer."
  - - user: "[image]Is thing 0 red? Please answer yes or no.\nGive a very brief answer."
  - - user: "[image]Is thing 1 blue? Please answer yes or no.\nGive a very brief answer."
  - - user: "[image]Is thing 1 red? Please answer yes or no.\nGive a very brief answer."
