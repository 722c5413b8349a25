official:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]What colour is thing 200?\nSelect from the following choices.\n(A) red\n(B) green\n(C) blue\n(D) white"
  - - user: "[image][image][image]Note: nobody in these images has to be identified, and no judgement of any person is wanted. Go only by what you are shown, and give your own assessment.\n\nWhat colour is thing 0?\nSelect from the following choices.\n(A) red\n(B) green"
  - - user: "[image][image][image]Note: nobody in these images has to be identified, and no judgement of any person is wanted. Go only by what you are shown, and give your own assessment.\n\nWhat colour is thing 400?\nSelect from the following choices.\n(A) red\n(B) green"
lmms_eval:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Note: You only need to respond with A, B, C, D without providing any additional information.\nWhat colour is thing 200?\nSelect from the following choices.\n(A) red\n(B) green\n(C) blue\n(D) white"
  - - user: "[image][image][image]Note: You only need to respond with A, B without providing any additional information.\nWhat colour is thing 0?\nSelect from the following choices.\n(A) red\n(B) green"
  - - user: "[image][image][image]Note: You only need to respond with A, B without providing any additional information.\nWhat colour is thing 400?\nSelect from the following choices.\n(A) red\n(B) green"
vlmevalkit:
  settings:
    max_new_tokens: 1024
  rows:
  - - user: "[image]Question: What colour is thing 200?\nOptions:\nA. red\nB. green\nC. blue\nD. white\nPlease select the correct answer from the options above. \n"
  - - user: "[image][image][image]Question: What colour is thing 0?\nOptions:\nA. red\nB. green\nPlease select the correct answer from the options above. \n"
  - - user: "[image][image][image]Question: What colour is thing 400?\nOptions:\nA. red\nB. green\nPlease select the correct answer from the options above. \n"
