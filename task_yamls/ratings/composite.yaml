include: _ratings.yaml
task: composite
description: "Composite: agreement with the mean of two ratings of 13,146 pairs. The resampling is our reading."
citation: "Aditya et al. 2015, arXiv 1511.03292; as constructed by Gomes et al. 2025, arXiv 2502.06600"
license: "The dataset's own terms; each image keeps its own"
dataset:
  path: https://www.dropbox.com/scl/fi/pktyhl9th4ycluq/AMT_eval.zip?rlkey=r63cr4ff2tx7su6u5ckqk81rn&dl=1
  local: composite/AMT_eval.zip
  format: composite
  rows: 13146
  media_root:
    - match: COCO_val2014_*
      path: http://images.cocodataset.org/val2014
      local: coco/val2014
    - match: "[0-9]*_*"
      path: https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_Dataset.zip
      member: Flicker8k_Dataset
      local: flickr8k
    - local: flickr30k/flickr30k-images
      manual: "Fill in the form at http://hockenmaier.cs.illinois.edu/DenotationGraph/ and unpack the images."
