include: _mmmu_pro.yaml
task: mmmu_pro_vision
description: "MMMU-Pro, vision: each question and its options are shown in a screenshot or photo."
dataset:
  name: vision
columns:
  image: image
prompt_sets:
  # MMMU-Benchmark/MMMU: mmmu-pro/prompts.yaml
  official: "Answer with the option letter from the given choices directly.
    The last line of your response should be of the following format:
    'Answer: $LETTER' (without quotes) where LETTER is one of options."
  official_cot: &step_by_step "Write out the multiple-choice question in the image and then solve it.
    The last line of your response should be of the following format:
    'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
  # lmms-eval: tasks/mmmu_pro/mmmu_pro_vision.yaml and mmmu_pro_vision_cot.yaml
  lmms_eval:
    prompt: "Answer with the option letter from the given choices directly."
    generation: {max_new_tokens: 256}
  lmms_eval_cot:
    prompt: *step_by_step
    generation: {max_new_tokens: 16384}
  # VLMEvalKit: vlmeval/dataset/image_mcq.py
  vlmevalkit: "Answer the following multiple-choice question in the image.
    Answer directly with the option letter from the given choices. "
  vlmevalkit_cot: "Answer the following multiple-choice question in the image.
    The last line of your response should be of the following format:
    'Answer: $LETTER' (without quotes) where LETTER is one of the options. Think step by step before answering. "
