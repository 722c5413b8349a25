include: _mmmu_pro.yaml
task: mmmu_pro
description: "MMMU-Pro, standard: the harder questions of MMMU, most with ten options."
dataset:
  name: standard (10 options)
columns:
  images: [image_1, image_2, image_3, image_4, image_5, image_6, image_7]
only_marked_images: true  # the others belong to the worked solution
group_by:
  topic_difficulty: topic_difficulty
  img_type: img_type
prompt_sets:
  # MMMU-Benchmark/MMMU: mmmu-pro/prompts.yaml
  official: "{{ question }}\n{{ lettered_choices }}\nAnswer with the option letter from the given choices directly."
  official_cot: "{{ question }}\n{{ lettered_choices }}\n\
    Answer the preceding multiple choice question. The last line of your response should be of the following format:
    'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
  # lmms-eval: tasks/mmmu_pro/mmmu_pro_standard.yaml and mmmu_pro_standard_cot.yaml
  lmms_eval:
    prompt: "{{ question }}\n{{ lettered_choices }}\n\nAnswer with the option letter from the given choices directly."
    generation: {max_new_tokens: 256}
  lmms_eval_cot:
    prompt: "{{ question }}\n{{ lettered_choices }}\n\n\
      Answer the following multiple choice question. The last line of your response should be of the following format:
      'Answer: $LETTER' (without quotes) where LETTER is one of options. Think step by step before answering."
    generation: {max_new_tokens: 16384}
  # VLMEvalKit: vlmeval/dataset/image_mcq.py
  vlmevalkit: "Question: {{ question }}\nOptions:\n{{ lettered_choices }}\n\
    Answer directly with the option letter from the given choices. "
  vlmevalkit_cot: "Question: {{ question }}\nOptions:\n{{ lettered_choices }}\n\
    Answer the following multiple-choice question. The last line of your response should be of the following format:
    'Answer: $LETTER' (without quotes) where LETTER is one of the options. Think step by step before answering. "
