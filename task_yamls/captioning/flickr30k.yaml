task: flickr30k_caption
kind: captioning
version: 1
description: "Flickr30K captions on the 1,000 images of the Karpathy test split."
citation: "Young et al. 2014, TACL 2; split by Karpathy and Fei-Fei 2015"
license: "Flickr's terms of use; non-commercial research and education"
# The repository needs a loading script, so its two files are read directly.
dataset:
  path: nlphuji/flickr_1k_test_image_text_retrieval
  file: test_1k_flickr.csv
  rows: 1000
  media_root: &images
    path: nlphuji/flickr_1k_test_image_text_retrieval
    file: images_flickr_1k_test.zip
    local: flickr30k/flickr30k-images
columns: {id: "{{ filename.split('.')[0] }}", image: filename, references: raw}
local_layouts:
  # IGLUE's file.
  - dataset:
      local: flickr30k/annotations/test_ann.jsonl
      media_root: *images
    columns: {image: img_path, references: sentences}
generation:
  max_new_tokens: 64
