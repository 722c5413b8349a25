official:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\n\nA. red\nB. green\nC. blue\nPlease answer directly with only the letter of the correct option and nothing else."
  - - user: "[image]What colour is thing 1?\nPlease answer directly with a single word or number."
  - - user: "[image]What colour is thing 2?\n\nA. red\nB. green\nC. blue\nPlease answer directly with only the letter of the correct option and nothing else."
lmms_eval:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\n\nA. red\nB. green\nC. blue\nPlease answer directly with only the letter of the correct option and nothing else."
  - - user: "[image]What colour is thing 1?\nPlease answer directly with a single word or number."
  - - user: "[image]What colour is thing 2?\n\nA. red\nB. green\nC. blue\nPlease answer directly with only the letter of the correct option and nothing else."
vlmevalkit:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]Question: What colour is thing 0?\n\nA. red\nB. green\nC. blue\nPlease answer directly with only the letter of the correct option and nothing else.\n"
  - - user: "[image]Question: What colour is thing 1?\nPlease answer directly with a single word or number.\n"
  - - user: "[image]Question: What colour is thing 2?\n\nA. red\nB. green\nC. blue\nPlease answer directly with only the letter of the correct option and nothing else.\n"
