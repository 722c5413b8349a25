group: align${part}
aggregate: none
skip_unsupported: true
expand:
  part:
    "":
      description: "ALIGN's evaluation: retrieval, zero-shot classification, probes and fine-tuning. The last takes GPU days."
      tasks: [align_zero_shot, align_probe, align_finetune]
    _zero_shot:
      description: "ALIGN's retrieval and zero-shot classification sets."
      skip_unsupported: false
      tasks:
        - flickr30k_retrieval
        - coco_retrieval
        - coco_retrieval_val2017
        - cxc
        - imagenet
        - imagenet_r
        - imagenet_a
        - imagenet_v2
        - pets
        - cars
        - food101
        - flowers102
    _probe:
      description: "Linear probes on ALIGN's classification sets."
      skip_unsupported: false
      tasks: [imagenet_probe, pets_probe, cars_probe, food101_probe, flowers102_probe]
    _finetune:
      description: "Fine-tuning on ALIGN's retrieval and classification sets."
      skip_unsupported: false
      tasks:
        - flickr30k_retrieval_finetune
        - coco_retrieval_finetune
        - pets_finetune
        - cars_finetune
        - food101_finetune
        - flowers102_finetune
        - imagenet_finetune
