task: scienceqa
kind: multiple_choice
version: 1
description: "ScienceQA: the 2,017 test questions that have an image, read by LLaVA's rule."
citation: "Lu et al. 2022, arXiv 2209.09513"
license: "CC BY-NC-SA 4.0"
dataset:
  path: lmms-lab-encoder/ScienceQA
  name: ScienceQA-IMG
  split: test
  rows: 2017
columns: {image: image, choices: choices}
letters: ABCDE  # so that saved answers can be scored without the options
answer_format: position
parser: scienceqa
group_by: [subject]
generation:
  max_new_tokens: 16
prompt_sets:
  # The authors have no prompt for these models. This one is LLaVA-1.5's, which lmms-eval took over.
  official: &llava |-
    {% if hint %}Context: {{ hint }}
    {% endif %}{{ question }}
    {{ lettered_choices }}
    Answer with the option's letter from the given choices directly.
  lmms_eval: *llava
  vlmevalkit:  # vlmeval/dataset/image_mcq.py
    prompt: "{% if hint %}Hint: {{ hint }}\n{% endif %}Question: {{ question }}\nOptions:\n{{ lettered_choices }}\n\
      Please select the correct answer from the options above. \n"
    generation: {max_new_tokens: 1024}
  smolvlm:  # VLMEvalKit, vlmeval/vlm/smolvlm.py
    prompt: "{% if hint %}Hint: {{ hint }}\n{% endif %}Question: {{ question }}\nChoices:\n{{ lettered_choices }}\n\
      Answer with the letter."
    reply_start: "Answer:"
    generation: {max_new_tokens: 2048}
published:
  - model: HuggingFaceTB/SmolVLM-256M-Instruct
    scores: {accuracy: 0.736}
    source: its model card
    task_args: {prompt_set: smolvlm, parser: vlmevalkit}
