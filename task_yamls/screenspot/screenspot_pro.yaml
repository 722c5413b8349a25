include: _screenspot.yaml
task: screenspot_pro
description: "ScreenSpot-Pro: click small targets in professional software, on screens of high resolution."
citation: "Li et al. 2025, arXiv 2504.07981"
dataset:
  path: TIGER-Lab/ScreenSpot-Pro
  split: test
  rows: 1581
columns:
  # `img_size` is a list, or the text of one. Rows without it may have a width and a height.
  width: >-
    {{ (img_size | string).strip('[]() ').replace(',', ' ').split()[0]
    if img_size | default(none) else width | default('') }}
  height: >-
    {{ (img_size | string).strip('[]() ').replace(',', ' ').split()[1]
    if img_size | default(none) else height | default('') }}
group_by: [ui_type, platform, group]
