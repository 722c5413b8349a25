task: marvl_${language}
kind: image_pairs
version: 1
description: "MaRVL in ${language}: a caption's true pairs of images above its false ones. Both tasks are our reading."
citation: "Liu, Bugliarello et al. 2021, arXiv 2109.13238"
license: "CC BY 4.0 for the texts; each image keeps its own terms"
dataset:
  path: floschne/marvl
  revision: d25b0dc0bce9d8e9b56bf666d3442dc907180667
  split: ${language}
columns: {caption: hypothesis, left_image: left_img, right_image: right_img}
local_layouts:
  # The authors' own files.
  - dataset:
      local: marvl/data/${language}/annotations/marvl-${language}.jsonl
      media_root:
        local: marvl/data/${language}/images
        manual: "Get the images from https://dataverse.scholarsportal.info/dataset.xhtml?persistentId=doi:10.5683/SP3/42VZ4P, in a folder for each concept."
    columns:
      left_image: "{{ concept }}/{{ left_img }}"
      right_image: "{{ concept }}/{{ right_img }}"
expand:
  language:
    id: {dataset: {rows: 1128}}
    sw: {dataset: {rows: 1108}}
    ta: {dataset: {rows: 1242}}
    tr: {dataset: {rows: 1180}}
    zh: {dataset: {rows: 1012}}
