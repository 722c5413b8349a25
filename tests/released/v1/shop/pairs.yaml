task: pairs
kind: foil
dataset: rows.jsonl
translations: translations.jsonl
metrics: [pairwise_accuracy, auroc]
