task: flickr30k_entities_${split}
kind: phrase_grounding
version: 1
description: "Flickr30k Entities ${split}: ground the phrases of a whole caption. Matching them up is our reading."
citation: "Plummer et al. 2017, arXiv 1505.04870"
license: "Flickr's terms of use; non-commercial research and education"
dataset:
  path: https://raw.githubusercontent.com/BryanPlummer/flickr30k_entities/68b3d6f12d1d710f96233f6bd2b6de799d6f4e5b/annotations.zip
  local: flickr30k_entities/annotations.zip
  format: flickr30k_entities
  files:
    image_list:
      path: https://raw.githubusercontent.com/BryanPlummer/flickr30k_entities/68b3d6f12d1d710f96233f6bd2b6de799d6f4e5b/${split}.txt
      local: flickr30k_entities/${split}.txt
  # These splits are not Karpathy's, so the public 1,000-image archive does not hold their images.
  media_root:
    local: flickr30k/flickr30k-images
    manual: "Fill in the form at http://hockenmaier.cs.illinois.edu/DenotationGraph/ and unpack the images."
box_format: xyxy
generation:
  max_new_tokens: 512
expand:
  split:
    val:
      dataset: {rows: 14433}
    test:
      dataset: {rows: 14481}
      published:
        - {model: florence-community/Florence-2-base, scores: {any_box_recall@1: 0.836}, source: arXiv 2311.06242}
        - {model: the paper's large model, scores: {any_box_recall@1: 0.844}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-base-ft, scores: {any_box_recall@1: 0.840}, source: arXiv 2311.06242}
        - {model: florence-community/Florence-2-large-ft, scores: {any_box_recall@1: 0.852}, source: arXiv 2311.06242}
