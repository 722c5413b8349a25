task: xvnli_${language}
kind: ordered_captions
version: 1
description: "XVNLI in ${language}: entailed captions above neutral above contradicting. The three tasks and grouping by image are our reading."
citation: "Bugliarello et al. 2022, IGLUE, arXiv 2201.11732"
license: "Those of SNLI and its translations; Flickr's terms for the images"
dataset:
  path: https://raw.githubusercontent.com/e-bug/iglue/43cbac91513388d40b2c6d93925f00ca9fc08a98/datasets/XVNLI/annotations/${language}/test.jsonl
  local: xvnli/annotations/${language}/test.jsonl
  filter: gold_label != '-'
  rows: 1150
  media_root:
    local: flickr30k/flickr30k-images
    manual: "Fill in the form at http://hockenmaier.cs.illinois.edu/DenotationGraph/ and unpack the images."
columns:
  image: "{{ Flikr30kID }}.jpg"
  caption: sentence2
  label: gold_label
order: [entailment, neutral, contradiction]
expand:
  language: [en, ar, es, fr, ru]
