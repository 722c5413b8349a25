include: _platforms.yaml
task: screenspot
description: "ScreenSpot: click the text or icon that an instruction means, on phone, desktop and web screens."
citation: "Cheng et al. 2024, arXiv 2401.10935"
license: "Apache-2.0"
dataset:
  path: rootsautomation/ScreenSpot
  split: test
  rows: 1272
