official:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
vlmevalkit:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
lmms_eval:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question with a single word."
  - - user: "[image]What colour is thing 1?\nAnswer the question with a single word."
  - - user: "[image]What colour is thing 2?\nAnswer the question with a single word."
smolvlm:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]Answer the question below, and keep to these rules:\n-Use as few words as you can.\n-Copy text from the chart exactly, and give a label in full.\n-If the question asks for yes or no, reply Yes or No.\n-Write numbers in digits, without units.\n-Write a ratio as a decimal, and a percentage as its number alone.\n-Write several items as a list in square brackets.\n-Never end the answer with a full stop.\nQuestion: What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]Answer the question below, and keep to these rules:\n-Use as few words as you can.\n-Copy text from the chart exactly, and give a label in full.\n-If the question asks for yes or no, reply Yes or No.\n-Write numbers in digits, without units.\n-Write a ratio as a decimal, and a percentage as its number alone.\n-Write several items as a list in square brackets.\n-Never end the answer with a full stop.\nQuestion: What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]Answer the question below, and keep to these rules:\n-Use as few words as you can.\n-Copy text from the chart exactly, and give a label in full.\n-If the question asks for yes or no, reply Yes or No.\n-Write numbers in digits, without units.\n-Write a ratio as a decimal, and a percentage as its number alone.\n-Write several items as a list in square brackets.\n-Never end the answer with a full stop.\nQuestion: What colour is thing 2?\nAnswer the question using a single word or phrase."
