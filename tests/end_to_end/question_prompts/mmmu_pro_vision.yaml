official:
  settings:
    max_new_tokens: 4096
  rows:
  - - user: "[image]Answer with the option letter from the given choices directly. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options."
official_cot:
  settings:
    max_new_tokens: 4096
  rows:
  - - user: "[image]Write out the multiple-choice question in the image and then solve it. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
lmms_eval:
  settings:
    max_new_tokens: 256
  rows:
  - - user: "[image]Answer with the option letter from the given choices directly."
lmms_eval_cot:
  settings:
    max_new_tokens: 16384
  rows:
  - - user: "[image]Write out the multiple-choice question in the image and then solve it. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
vlmevalkit:
  settings:
    max_new_tokens: 4096
  rows:
  - - user: "[image]Answer the following multiple-choice question in the image. Answer directly with the option letter from the given choices. "
vlmevalkit_cot:
  settings:
    max_new_tokens: 4096
  rows:
  - - user: "[image]Answer the following multiple-choice question in the image. The last line of your response should be of the following format: 'Answer: $LETTER' (without quotes) where LETTER is one of the options. Think step by step before answering. "
