group: model_card
description: "The question benchmarks on images that model cards usually print. A model runs the parts that it can."
aggregate: none
skip_unsupported: true
tasks:
  - mmmu_val
  - mathvista
  - mmstar
  - mmbench_dev
  - ai2d
  - scienceqa
  - realworldqa
  - chartqa
  - docvqa_val
  - infovqa_val
  - textvqa_val
  - ocrbench
