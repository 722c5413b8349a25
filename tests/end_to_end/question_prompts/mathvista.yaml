official:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Hint: Give the float at the end.\nQuestion: What colour is thing 3?"
  - - user: "[image]Hint: Give the integer at the end.\nQuestion: What colour is thing 1?"
  - - user: "[image]Hint: Give the text at the end.\nQuestion: What colour is thing 0?\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white"
  - - user: "[image]Hint: Give the text at the end.\nQuestion: What colour is thing 2?\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white"
vlmevalkit:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Hint: Give the float at the end.\nQuestion: What colour is thing 3?"
  - - user: "[image]Hint: Give the integer at the end.\nQuestion: What colour is thing 1?"
  - - user: "[image]Hint: Give the text at the end.\nQuestion: What colour is thing 0?\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white"
  - - user: "[image]Hint: Give the text at the end.\nQuestion: What colour is thing 2?\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white"
lmms_eval:
  settings:
    max_new_tokens: 16384
  rows:
  - - user: "[image]Question: What colour is thing 0?\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white\nHint: Give the text at the end."
  - - user: "[image]Question: What colour is thing 1?\nHint: Give the integer at the end."
  - - user: "[image]Question: What colour is thing 2?\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white\nHint: Give the text at the end."
  - - user: "[image]Question: What colour is thing 3? (Unit: cm)\nHint: Give the float at the end."
lmms_eval_solution:
  settings:
    max_new_tokens: 16384
  rows:
  - - user: "[image]Question: What colour is thing 0?\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white\nHint: Give the text at the end.\nSolution:"
  - - user: "[image]Question: What colour is thing 1?\nHint: Give the integer at the end.\nSolution:"
  - - user: "[image]Question: What colour is thing 2?\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white\nHint: Give the text at the end.\nSolution:"
  - - user: "[image]Question: What colour is thing 3? (Unit: cm)\nHint: Give the float at the end.\nSolution:"
lmms_eval_format:
  settings:
    max_new_tokens: 16384
  rows:
  - - user: "[image]What colour is thing 0?\nA. red\nB. green\nC. blue\nD. white\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 2?\nA. red\nB. green\nC. blue\nD. white\nAnswer with the option's letter from the given choices directly."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single integer number."
  - - user: "[image]What colour is thing 3? (Unit: cm)\nAnswer the question using a single floating-point number with one decimal place."
