task: quiz
kind: vqa
dataset: rows.jsonl
prompt: "{{ question }} A. {{ a }} B. {{ b }}"
metrics: [exact_match, normalized_match]
