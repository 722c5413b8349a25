include: _aro_genome.yaml
dataset:
  rows: 28748
min_rows_of_type: 25
