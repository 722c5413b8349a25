include: _clip_benchmark
task: imagenet
version: 1
description: "ImageNet validation, zero-shot, with CLIP's 80 prompts."
citation: "Deng et al. 2009; names and prompts by Radford et al. 2021, arXiv 2103.00020"
license: "ImageNet's terms: non-commercial research"
dataset:
  path: clip-benchmark/wds_imagenet1k
  revision: b24c7a5a3ef12df09089055d1795e2ce7c7e7397
  rows: 50000
local_layouts:
  # A folder for each WordNet id, with CLIP_benchmark's files of names and prompts.
  - dataset:
      local: imagenet/val
      format: class_folders
      options: &key {key: imagenet1k}
      files: &lists
        labels: {local: imagenet/wnids.txt}
        classes: {local: imagenet/en_classnames.json}
        templates: {local: imagenet/en_zeroshot_classification_templates.json}
  - dataset: {local: imagenet/sample, format: class_folders, options: *key, files: *lists}
published:
  - {model: openai/clip-vit-base-patch32, scores: {top1: 0.6332}, source: OpenCLIP's results}
  - {model: google/siglip-base-patch16-224, scores: {top1: 0.7604}, source: OpenCLIP's results}
