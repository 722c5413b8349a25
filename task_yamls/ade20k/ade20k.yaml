task: ade20k
kind: semantic_segmentation
version: 1
description: "ADE20K validation, 150 classes, for segmentation models."
citation: "Zhou et al. 2017, arXiv 1608.05442"
license: "The ADE20K terms of use"
dataset:
  path: http://data.csail.mit.edu/places/ADEchallenge/ADEChallengeData2016.zip
  member: ADEChallengeData2016/objectInfo150.txt
  local: ade20k/ADEChallengeData2016/objectInfo150.txt
  format: ade20k
  rows: 2000
  media_root:
    path: http://data.csail.mit.edu/places/ADEchallenge/ADEChallengeData2016.zip
    member: ADEChallengeData2016
    local: ade20k/ADEChallengeData2016
first_label: 1
unlabelled: 0
