official:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]what colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]what colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]what colour is thing 2?\nAnswer the question using a single word or phrase."
vlmevalkit:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]what colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]what colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]what colour is thing 2?\nAnswer the question using a single word or phrase."
lmms_eval:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]What colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nAnswer the question using a single word or phrase."
llava:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]What colour is thing 0?\nReference OCR token: GOLD, 24\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 1?\nReference OCR token: GOLD, 24\nAnswer the question using a single word or phrase."
  - - user: "[image]What colour is thing 2?\nReference OCR token: GOLD, 24\nAnswer the question using a single word or phrase."
smolvlm:
  settings:
    max_new_tokens: 32
  rows:
  - - user: "[image]Answer the question below from what the image shows, and keep to these rules:\n-Use one or two words if you can.\n-If the question asks for yes or no, reply Yes or No.\n-If it asks for the time, give the time that the image shows.\n-Use no quotation marks, and never end the answer with a full stop.\nQuestion: what colour is thing 0?\nAnswer the question using a single word or phrase."
  - - user: "[image]Answer the question below from what the image shows, and keep to these rules:\n-Use one or two words if you can.\n-If the question asks for yes or no, reply Yes or No.\n-If it asks for the time, give the time that the image shows.\n-Use no quotation marks, and never end the answer with a full stop.\nQuestion: what colour is thing 1?\nAnswer the question using a single word or phrase."
  - - user: "[image]Answer the question below from what the image shows, and keep to these rules:\n-Use one or two words if you can.\n-If the question asks for yes or no, reply Yes or No.\n-If it asks for the time, give the time that the image shows.\n-Use no quotation marks, and never end the answer with a full stop.\nQuestion: what colour is thing 2?\nAnswer the question using a single word or phrase."
