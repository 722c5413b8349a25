official:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\nA. red\nB. green\nC. blue\nD. white\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 1?\nA. c\nB. D\nC. b\nD. a\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 2?\nA. red\nB. green\nC. blue\nD. white\nAnswer with the option's letter from the given choices directly."
lmms_eval:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\nA. red\nB. green\nC. blue\nD. white\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 1?\nA. c\nB. D\nC. b\nD. a\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 2?\nA. red\nB. green\nC. blue\nD. white\nAnswer with the option's letter from the given choices directly."
vlmevalkit:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 1?\nOptions:\nA. c\nB. D\nC. b\nD. a\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 2?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nPlease select the correct answer from the options above. \n"
smolvlm:
  settings:
    max_new_tokens: 2048
  rows:
  - - user: "[image]Question: What colour is thing 0?\nChoices:\nA. red\nB. green\nC. blue\nD. white\nAnswer with the letter."
    - assistant: 'Answer:'
  - - user: "[image]Question: What colour is thing 1?\nChoices:\nA. c\nB. D\nC. b\nD. a\nAnswer with the letter."
    - assistant: 'Answer:'
  - - user: "[image]Question: What colour is thing 2?\nChoices:\nA. red\nB. green\nC. blue\nD. white\nAnswer with the letter."
    - assistant: 'Answer:'
