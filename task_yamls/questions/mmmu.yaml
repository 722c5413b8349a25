include: _mmmu.yaml
task: mmmu_val
description: "MMMU validation: college exam questions on one or more images, 847 with options and 53 open."
citation: "Yue et al. 2024, arXiv 2311.16502"
dataset:
  path: lmms-lab-encoder/MMMU
  split: validation
  rows: 900
columns:
  images: [image_1, image_2, image_3, image_4, image_5, image_6, image_7]
  # A question of any other type is open, whatever its options hold.
  choices: "{{ options if question_type | default('multiple-choice') == 'multiple-choice' else [] }}"
only_marked_images: true  # the others belong to the worked solution
parser: mmmu
open_match: mmmu
group_by:
  question_type: question_type
  topic_difficulty: topic_difficulty
  img_type: img_type
  subfield: subfield
generation:
  max_new_tokens: 128
prompt_sets:
  # MMMU-Benchmark/MMMU: mmmu/configs/llava1.5.yaml
  official: "{{ question }}\n\
    {% if choices %}{% for choice in choices %}({{ letters[loop.index0] }}) {{ choice }}\n{% endfor %}\n\
    Answer with the option's letter from the given choices directly.\
    {% else %}Answer the question using a single word or phrase.{% endif %}"
  # lmms-eval: tasks/mmmu/mmmu_val.yaml
  lmms_eval: "{{ question }}\n\
    {% if choices %}{{ lettered_choices }}\n\nAnswer with the option's letter from the given choices directly.\
    {% else %}\nAnswer the question using a single word or phrase.{% endif %}"
  # VLMEvalKit: vlmeval/dataset/image_mcq.py
  vlmevalkit: "Question: {{ question }}\n\
    {% if choices %}Options:\n{{ lettered_choices }}\n\
    Please select the correct answer from the options above. \n{% endif %}"
  # VLMEvalKit: vlmeval/vlm/smolvlm.py
  smolvlm:
    prompt: "Question: {{ question }}\
      {% if choices %}\nChoices:\n{{ lettered_choices }}\nAnswer with the letter.{% endif %}"
    reply_start: "Answer:"
    generation: {max_new_tokens: 2048}
