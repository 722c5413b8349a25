official:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]Is thing 0 red?"
  - - user: "[image]Is thing 1 red?"
  - - user: "[image]Is thing 2 red?"
  - - user: "[image]Is thing 3 red?"
lmms_eval:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]Is thing 0 red?"
  - - user: "[image]Is thing 1 red?"
  - - user: "[image]Is thing 2 red?"
  - - user: "[image]Is thing 3 red?"
vlmevalkit:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]Is thing 0 red?"
  - - user: "[image]Is thing 1 red?"
  - - user: "[image]Is thing 2 red?"
  - - user: "[image]Is thing 3 red?"
smolvlm:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image]Is thing 0 red?\nAnswer yes or no."
  - - user: "[image]Is thing 1 red?\nAnswer yes or no."
  - - user: "[image]Is thing 2 red?\nAnswer yes or no."
  - - user: "[image]Is thing 3 red?\nAnswer yes or no."
