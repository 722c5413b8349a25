include: _ratings.yaml
task: vicr_${split}
description: "VICR ${split}: agreement with three to seven ratings of each pair. The resampling is our reading."
citation: "Narins et al. 2023, Validated Image Caption Rating Dataset"
license: "The dataset's own terms; each image keeps its own"
dataset:
  local: vicr/VICR*.csv
  manual: "Take Dataset/VICR.csv from the supplement at https://openreview.net/forum?id=xKYtTmtyI2, in a browser."
  filter: subset == '${split}'
  media_root:
    - match: COCO_val2014_*
      path: http://images.cocodataset.org/val2014
      local: coco/val2014
    - match: "[0-9]*_*"
      path: https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_Dataset.zip
      member: Flicker8k_Dataset
      local: flickr8k
columns:
  image: "{{ image.rsplit('/', 1)[-1] }}"
  # The column `ratings` is only the first of them.
  ratings: [ratings, rating_2, rating_3, rating_4, rating_5, rating_6, rating_7]
expand:
  split:
    train: {dataset: {rows: 10175}}
    val: {dataset: {rows: 2310}}
    test: {dataset: {rows: 3161}}
