task: lengths
kind: lengths
dataset: rows.jsonl
