version: 1
license: "CC BY 4.0 for the captions; each image keeps its own terms"
# The repository needs a loading script, so its table is read directly.
dataset:
  path: nlphuji/mscoco_2014_5k_test_image_text_retrieval
  revision: 551c4f7667f06fa82b4ef0a07617bfc4cf324ac3
  file: test_5k_mscoco_2014.csv
  rows: 5000
  media_root:
    path: http://images.cocodataset.org/val2014
    local: coco/val2014
