task: pairs
kind: foil
dataset:
  path: pairs.jsonl
