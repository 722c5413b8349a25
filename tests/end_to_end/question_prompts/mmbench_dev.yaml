official:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Hint: Look closely.\nQuestion: What colour is thing 1?\nOptions:\nA. blue\nB. red\nC. green\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Hint: Look closely.\nQuestion: What colour is thing 1?\nOptions:\nA. green\nB. blue\nC. red\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Hint: Look closely.\nQuestion: What colour is thing 1?\nOptions:\nA. red\nB. green\nC. blue\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. blue\nB. red\nC. green\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. green\nB. blue\nC. red\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. red\nB. green\nC. blue\nPlease select the correct answer from the options above. \n"
vlmevalkit:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Hint: Look closely.\nQuestion: What colour is thing 1?\nOptions:\nA. blue\nB. red\nC. green\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Hint: Look closely.\nQuestion: What colour is thing 1?\nOptions:\nA. green\nB. blue\nC. red\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Hint: Look closely.\nQuestion: What colour is thing 1?\nOptions:\nA. red\nB. green\nC. blue\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. blue\nB. red\nC. green\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. green\nB. blue\nC. red\nPlease select the correct answer from the options above. \n"
  - - user: "[image]Question: What colour is thing 0?\nOptions:\nA. red\nB. green\nC. blue\nPlease select the correct answer from the options above. \n"
lmms_eval:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Look closely. What colour is thing 1? There are several options:\nA. blue\nB. red\nC. green\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]Look closely. What colour is thing 1? There are several options:\nA. green\nB. blue\nC. red\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]Look closely. What colour is thing 1? There are several options:\nA. red\nB. green\nC. blue\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 0? There are several options:\nA. blue\nB. red\nC. green\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 0? There are several options:\nA. green\nB. blue\nC. red\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 0? There are several options:\nA. red\nB. green\nC. blue\n\nAnswer with the option's letter from the given choices directly."
