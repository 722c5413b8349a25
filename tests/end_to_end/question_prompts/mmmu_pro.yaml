official:
  settings:
    max_new_tokens: 4096
  rows:
  - - user: "[image] What colour is thing 0?\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer with the option letter from the given choices directly."
  - - user: "[image] What colour is thing 1? Compare [image].\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer with the option letter from the given choices directly."
  - - user: "[image] What colour is thing 2?\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer with the option letter from the given choices directly."
official_cot:
  settings:
    max_new_tokens: 4096
  rows:
  - - user: "[image] What colour is thing 0?\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer the preceding multiple choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
  - - user: "[image] What colour is thing 1? Compare [image].\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer the preceding multiple choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
  - - user: "[image] What colour is thing 2?\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer the preceding multiple choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
lmms_eval:
  settings:
    max_new_tokens: 256
  rows:
  - - user: "[image] What colour is thing 0?\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\n\nAnswer with the option letter from the given choices directly."
  - - user: "[image] What colour is thing 1? Compare [image].\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\n\nAnswer with the option letter from the given choices directly."
  - - user: "[image] What colour is thing 2?\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\n\nAnswer with the option letter from the given choices directly."
lmms_eval_cot:
  settings:
    max_new_tokens: 16384
  rows:
  - - user: "[image] What colour is thing 0?\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\n\nAnswer the following multiple choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
  - - user: "[image] What colour is thing 1? Compare [image].\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\n\nAnswer the following multiple choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
  - - user: "[image] What colour is thing 2?\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\n\nAnswer the following multiple choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
vlmevalkit:
  settings:
    max_new_tokens: 4096
  rows:
  - - user: "Question: [image] What colour is thing 0?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer directly with the option letter from the given choices. "
  - - user: "Question: [image] What colour is thing 1? Compare [image].\nOptions:\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer directly with the option letter from the given choices. "
  - - user: "Question: [image] What colour is thing 2?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer directly with the option letter from the given choices. "
vlmevalkit_cot:
  settings:
    max_new_tokens: 4096
  rows:
  - - user: "Question: [image] What colour is thing 0?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer the following multiple-choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of the options. Think step by step before answering. "
  - - user: "Question: [image] What colour is thing 1? Compare [image].\nOptions:\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer the following multiple-choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of the options. Think step by step before answering. "
  - - user: "Question: [image] What colour is thing 2?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nE. black\nF. pink\nG. grey\nH. brown\nI. gold\nJ. teal\nAnswer the following multiple-choice question. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of the options. Think step by step before answering. "
