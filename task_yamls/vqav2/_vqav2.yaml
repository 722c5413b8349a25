kind: vqa
version: 1
citation: "Goyal et al. 2017, arXiv 1612.00837"
license: "CC BY 4.0 for the annotations; each image keeps its own terms"
dataset:
  format: vqa
generation:
  max_new_tokens: 32
