task: blink
kind: multiple_choice
version: 1
description: "BLINK validation: 14 tasks of visual perception, on one to four images. The score is their mean."
citation: "Fu et al. 2024, arXiv 2404.12390"
license: "Apache-2.0; each image keeps its own terms"
dataset:
  path: BLINK-Benchmark/BLINK
  name: [Art_Style, Counting, Forensic_Detection, Functional_Correspondence, IQ_Test, Jigsaw, Multi-view_Reasoning,
    Object_Localization, Relative_Depth, Relative_Reflectance, Semantic_Correspondence, Spatial_Relation,
    Visual_Correspondence, Visual_Similarity]
  split: val
  rows: 1901
columns:
  id: idx
  images: [image_1, image_2, image_3, image_4]
  category: sub_task
  # The reader heeds only the letters that a question has. A file of answers need not list the options, since
  # each sub-task has a fixed number of them.
  choices: >-
    {%- set name = sub_task | replace('_', ' ') -%}
    {%- if choices is defined -%}
    {{ choices }}
    {%- elif name in ['Art Style', 'Jigsaw', 'Multi-view Reasoning', 'Object Localization', 'Relative Depth',
    'Spatial Relation', 'Visual Similarity'] -%}
    ['A', 'B']
    {%- elif name == 'Relative Reflectance' -%}
    ['A', 'B', 'C']
    {%- else -%}
    ['A', 'B', 'C', 'D']
    {%- endif -%}
answer_format: letter
parser: blink
ask_grader: true
metrics: [mean_category_accuracy, accuracy]
group_by: [sub_task]
generation:
  max_new_tokens: 1024
prompt_sets:
  # zeyofu/BLINK_Benchmark: eval/test_benchmark.py. Its disclaimer on three sub-tasks is given in our own words.
  official: "{% if sub_task | replace('_', ' ') in ['Art Style', 'Forensic Detection', 'Jigsaw'] %}\
    Note: nobody in these images has to be identified, and no judgement of any person is wanted.
    Go only by what you are shown, and give your own assessment.\n\n{% endif %}{{ prompt }}"
  # lmms-eval: tasks/blink/_default_template_yaml
  lmms_eval: "Note: You only need to respond with {{ letters | join(', ') }} without providing any additional
    information.\n{{ prompt }}"
  # VLMEvalKit: vlmeval/dataset/image_mcq.py
  vlmevalkit: "Question: {{ question }}\nOptions:\n{{ lettered_choices }}\n\
    Please select the correct answer from the options above. \n"
