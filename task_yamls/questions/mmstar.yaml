task: mmstar
kind: multiple_choice
version: 1
description: "MMStar: questions that cannot be answered without the image, 250 in each of six categories."
citation: "Chen et al. 2024, arXiv 2403.20330"
dataset:
  path: Lin-Chen/MMStar
  split: val
  rows: 1500
columns: {id: index, image: image}
letters: ABCD  # the options stand in the question
answer_format: letter
parser: mmstar
group_by: [category, l2_category]
generation:
  max_new_tokens: 256
prompt_sets:
  # MMStar-Benchmark/MMStar, eval/vlmeval/vlm/llava_next.py
  official: "{{ question }}\nAnswer with the option's letter from the given choices directly."
  # lmms_eval/tasks/mmstar
  lmms_eval: "{{ question | trim | replace(' Please answer yes or no.', '') }}\n\
    Answer with the option's letter from the given choices directly"
  # vlmeval/dataset/image_mcq.py. Its own file has the options in columns; here they are cut from the question.
  vlmevalkit:
    prompt: "{% set parts = question.split('\\nOptions: A: ') %}Question: {{ parts[0] }}\n\
      {% if parts[1:] %}Options:\nA. {{ parts[1] | replace(', C: nan', '') | replace(', D: nan', '')
      | replace(', B: ', '\\nB. ') | replace(', C: ', '\\nC. ') | replace(', D: ', '\\nD. ') }}\n{% endif %}\
      Please select the correct answer from the options above. \n"
    generation: {max_new_tokens: 1024}
