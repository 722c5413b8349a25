official:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image] What colour is thing 0?\n(A) red\n(B) green\n(C) blue\n(D) white\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image] What colour is thing 1? Compare [image].\n(A) red\n(B) green\n(C) blue\n(D) white\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image] What colour is thing 2?\nAnswer the question using a single word or phrase."
lmms_eval:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "[image] What colour is thing 0?\nA. red\nB. green\nC. blue\nD. white\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image] What colour is thing 1? Compare [image].\nA. red\nB. green\nC. blue\nD. white\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image] What colour is thing 2?\n\nAnswer the question using a single word or phrase."
vlmevalkit:
  settings:
    max_new_tokens: 128
  rows:
  - - user: "Question: [image] What colour is thing 0?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nPlease select the correct answer from the options above. \n"
  - - user: "Question: [image] What colour is thing 1? Compare [image].\nOptions:\nA. red\nB. green\nC. blue\nD. white\nPlease select the correct answer from the options above. \n"
  - - user: "Question: [image] What colour is thing 2?\n"
smolvlm:
  settings:
    max_new_tokens: 2048
  rows:
  - - user: "Question: [image] What colour is thing 0?\nChoices:\nA. red\nB. green\nC. blue\nD. white\nAnswer with the letter."
    - assistant: 'Answer:'
  - - user: "Question: [image] What colour is thing 1? Compare [image].\nChoices:\nA. red\nB. green\nC. blue\nD. white\nAnswer with the letter."
    - assistant: 'Answer:'
  - - user: "Question: [image] What colour is thing 2?"
    - assistant: 'Answer:'
