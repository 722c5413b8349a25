official:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]Context: Look closely.\nWhat colour is thing 1?\nA. red\nB. green\nC. blue\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 0?\nA. red\nB. green\nC. blue\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 2?\nA. red\nB. green\nC. blue\nAnswer with the option's letter from the given choices directly."
lmms_eval:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]Context: Look closely.\nWhat colour is thing 1?\nA. red\nB. green\nC. blue\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 0?\nA. red\nB. green\nC. blue\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 2?\nA. red\nB. green\nC. blue\nAnswer with the option's letter from the given choices directly."
vlmevalkit:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Hint: Look closely.\nQuestion: What colour is thing 1?\nOptions:\nA. red\nB. green\nC. blue\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. red\nB. green\nC. blue\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 2?\nOptions:\nA. red\nB. green\nC. blue\nPlease select the correct answer from the options above. \n"
smolvlm:
  settings:
    max_new_tokens: 2048
  rows:
  - - user: "[image]Hint: Look closely.\nQuestion: What colour is thing 1?\nChoices:\nA. red\nB. green\nC. blue\nAnswer with the letter."
    - assistant: 'Answer:'
  - - user: "[image]Question: What colour is thing 0?\nChoices:\nA. red\nB. green\nC. blue\nAnswer with the letter."
    - assistant: 'Answer:'
  - - user: "[image]Question: What colour is thing 2?\nChoices:\nA. red\nB. green\nC. blue\nAnswer with the letter."
    - assistant: 'Answer:'
