task: mathvista
kind: math_answer
description: "MathVista testmini: mathematical reasoning on figures, diagrams and photos. The official figure needs a grader."
citation: "Lu et al. 2024, MathVista: Evaluating Mathematical Reasoning of Foundation Models in Visual Contexts"
license: CC BY-SA 4.0, and not for training; the images and questions keep the terms of their sources
dataset:
  path: AI4Math/MathVista
  split: testmini
  rows: 1000
columns: {id: pid, image: decoded_image}
group_by:
  task: metadata.task
  skills: metadata.skills
  question_type: question_type
  answer_type: answer_type
generation: {max_new_tokens: 1024}
prompt_sets:
  # The dataset's own column: a hint on the answer's form, the question, and any options.
  official: "{{ query }}"
  # VLMEvalKit's MathVista_MINI has that column as its question.
  vlmevalkit: "{{ query }}"
  # The next three are lmms-eval's mathvista_testmini_cot, _solution and _format, as
  # lmms_eval/tasks/mathvista/mathvista_evals.py builds them. The first two move the hint to the end.
  lmms_eval:
    prompt: "Question: {{ question }}{% if unit %} (Unit: {{ unit }}){% endif %}\
      {% if answer_type == 'text' %}\nChoices:\
      {% for choice in choices %}\n({{ 'ABCDEFGHIJKLMNOPQRSTUVWXYZ'[loop.index0] }}) {{ choice }}{% endfor %}\
      {% endif %}\n{{ query.split('\\n')[0] }}"
    generation: {max_new_tokens: 16384}
  lmms_eval_solution:
    prompt: "Question: {{ question }}{% if unit %} (Unit: {{ unit }}){% endif %}\
      {% if answer_type == 'text' %}\nChoices:\
      {% for choice in choices %}\n({{ 'ABCDEFGHIJKLMNOPQRSTUVWXYZ'[loop.index0] }}) {{ choice }}{% endfor %}\
      {% endif %}\n{{ query.split('\\n')[0] }}\nSolution:"
    generation: {max_new_tokens: 16384}
  lmms_eval_format:
    prompt: "{{ question.lstrip() }}{% if unit %} (Unit: {{ unit }}){% endif %}\n\
      {% if answer_type == 'text' %}\
      {% for choice in choices %}{{ 'ABCDEFGHIJKLMNOPQRSTUVWXYZ'[loop.index0] }}. {{ choice }}\n{% endfor %}\
      Answer with the option's letter from the given choices directly.\
      {% elif answer_type == 'integer' %}Answer the question using a single integer number.\
      {% elif answer_type == 'list' %}Answer the question using a Python list.\
      {% elif precision == 1 %}Answer the question using a single floating-point number with one decimal place.\
      {% else %}Answer the question using a single floating-point number with two decimal places.{% endif %}"
    generation: {max_new_tokens: 16384}
