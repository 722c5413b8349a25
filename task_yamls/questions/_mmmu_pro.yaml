include: _mmmu.yaml
citation: "Yue et al. 2024, arXiv 2409.02813"
dataset:
  path: MMMU/MMMU_Pro
  split: test
  rows: 1730
columns:
  choices: options
parser: mmmu_pro
keep_unanswerable: true  # the options of validation_Accounting_29 are one nested list, so its answer B names none
generation:
  max_new_tokens: 4096
