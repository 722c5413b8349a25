task: valse_${part}
kind: foil
version: 1
citation: "Parcalabescu et al. 2022, VALSE, arXiv 2112.07566"
license: "MIT for the annotations; each image keeps the terms of its source"
dataset:
  path: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data/${part}.json
  local: valse/data/${part}.json
  # The files also hold the items that the validators rejected.
  filter: mturk.caption >= 2
  # By file name, since one part can draw on several sources.
  media_root:
    - match: v7w_*
      path: http://vision.stanford.edu/yukezhu/visual7w_images.zip
      member: images
      local: visual7w
    - match: COCO_train2014_*
      path: http://images.cocodataset.org/train2014
      local: coco/train2014
    - match: COCO_val2014_*
      path: http://images.cocodataset.org/val2014
      local: coco/val2014
    - match: "0*"
      path: http://images.cocodataset.org/val2017
      local: coco/val2017
    - match: VisualDialog_val2018_*
      path: https://www.dropbox.com/s/twmtutniktom7tu/VisualDialog_val2018.zip?dl=1
      local: visdial/VisualDialog_val2018
    - match: "[a-z]*ing_*"
      path: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
      member: images_512
      local: swig
columns:
  image: image_file
expand:
  part:
    existence:
      description: "VALSE: is a thing there or not."
      dataset: {rows: 505}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.669}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.6931}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.580}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    plurals:
      description: "VALSE: one or several (the paper's plurality)."
      dataset: {rows: 851}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.562}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.6816}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.519}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    counting-hard:
      description: "VALSE: counting (the paper's balanced set)."
      dataset: {rows: 868}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.621}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.6613}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.516}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    counting-small-quant:
      description: "VALSE: counting, with small numbers."
      dataset: {rows: 900}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.625}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.6711}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.498}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    counting-adversarial:
      description: "VALSE: counting, against the bias to small numbers."
      dataset: {rows: 691}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.575}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.6758}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.453}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    relations:
      description: "VALSE: spatial relations."
      dataset: {rows: 535}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.643}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.6112}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.750}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    action-replacement:
      description: "VALSE: the action is replaced."
      dataset: {rows: 648}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.756}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.8410}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.668}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    actant-swap:
      description: "VALSE: the actants of an action are swapped."
      dataset: {rows: 949}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.686}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.5669}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.769}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    coreference-standard:
      description: "VALSE: coreference."
      dataset: {rows: 708}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.521}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.5621}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.545}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    coreference-hard:
      description: "VALSE: coreference (the paper's clean set)."
      dataset: {rows: 104}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.497}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.5769}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.500}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
    foil-it:
      description: "VALSE: a noun is replaced (Foil-it)."
      dataset: {rows: 943}
      published:
        - {model: CLIP, scores: {pairwise_accuracy: 0.888}, source: arXiv 2112.07566}
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.9290}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
        - {model: openai-community/gpt2-large, scores: {pairwise_accuracy: 0.807}, source: arXiv 2112.07566, task_args: {likelihood: valse_paper}}
