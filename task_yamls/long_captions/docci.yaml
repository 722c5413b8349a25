task: docci
kind: retrieval
version: 1
description: "DOCCI: the 5,000 test images with their long descriptions."
citation: "Onoe et al. 2024, arXiv 2404.19753"
license: CC BY 4.0
dataset:
  path: https://storage.googleapis.com/docci/data/docci_descriptions.jsonlines
  local: docci/docci_descriptions.jsonlines
  filter: split == 'test'
  rows: 5000
  media_root:
    path: https://storage.googleapis.com/docci/data/docci_images.tar.gz
    member: images
    local: docci
columns: {id: example_id, image: image_file, captions: description}
