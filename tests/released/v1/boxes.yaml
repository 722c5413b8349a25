task: boxes
kind: grounding
dataset:
  path: boxes.jsonl
box_format: xyxy
prompt: Find {{ expression }}
