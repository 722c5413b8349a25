task: example_spotting
kind: spotting
version: 1
description: "Drawn shapes: is the named one spotted? Two rows name no colour."
dataset: {path: rows.jsonl}
