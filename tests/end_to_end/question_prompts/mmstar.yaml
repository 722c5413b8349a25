official:
  settings:
    max_new_tokens: 256
  rows:
  - - user: "[image]What colour is thing 0?\nOptions: A: red, B: green, C: blue, D: white\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 1?\nOptions: A: red, B: green, C: blue, D: white\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 2?\nOptions: A: red, B: green, C: blue, D: white\nAnswer with the option's letter from the given choices directly."
lmms_eval:
  settings:
    max_new_tokens: 256
  rows:
  - - user: "[image]What colour is thing 0?\nOptions: A: red, B: green, C: blue, D: white\nAnswer with the option's letter from the given choices directly"
  - - user: "[image]What colour is thing 1?\nOptions: A: red, B: green, C: blue, D: white\nAnswer with the option's letter from the given choices directly"
  - - user: "[image]What colour is thing 2?\nOptions: A: red, B: green, C: blue, D: white\nAnswer with the option's letter from the given choices directly"
vlmevalkit:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 1?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 2?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nPlease select the correct answer from the options above. \n"
