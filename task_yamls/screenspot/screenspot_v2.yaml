include: _platforms.yaml
task: screenspot_v2
description: "ScreenSpot-v2: ScreenSpot with its faulty instructions and boxes corrected."
citation: "Wu et al. 2024, arXiv 2410.23218"
license: "Apache-2.0"
dataset:
  path: HongxinLi/ScreenSpot_v2
  split: test
  rows: 1272
