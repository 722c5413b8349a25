task: ai2d
kind: multiple_choice
version: 1
description: "AI2D: questions about science diagrams, whose own words are covered by letters."
citation: "Kembhavi et al. 2016, arXiv 1603.07396"
dataset:
  path: lmms-lab-encoder/ai2d
  split: test
  rows: 3088
columns: {image: image, choices: options}
letters: ABCD  # so that saved answers can be scored without the options
answer_format: position
keep_unanswerable: true  # a right option whose text is blank must not stop the run
parser: ai2d
generation:
  max_new_tokens: 16
prompt_sets:
  # The authors have no prompt. This one is lmms-eval's, in lmms_eval/tasks/ai2d.
  official: &lmms_eval |-
    {{ question }}
    {{ lettered_choices }}
    Answer with the option's letter from the given choices directly.
  lmms_eval: *lmms_eval
  vlmevalkit:  # vlmeval/dataset/image_mcq.py
    prompt: "Question: {{ question }}\nOptions:\n{{ lettered_choices }}\n\
      Please select the correct answer from the options above. \n"
    generation: {max_new_tokens: 1024}
  smolvlm:  # VLMEvalKit, vlmeval/vlm/smolvlm.py
    prompt: "Question: {{ question }}\nChoices:\n{{ lettered_choices }}\nAnswer with the letter."
    reply_start: "Answer:"
    generation: {max_new_tokens: 2048}
published:
  - model: HuggingFaceTB/SmolVLM-256M-Instruct
    scores: {accuracy: 0.47}
    source: its model card
    task_args: {prompt_set: smolvlm, parser: vlmevalkit}
