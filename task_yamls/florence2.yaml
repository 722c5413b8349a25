group: florence2
description: "Florence-2's evaluation: captions, boxes, phrases, masks and VQA. A model runs the parts that it can."
aggregate: none
skip_unsupported: true
tasks:
  - coco_caption_karpathy
  - coco_caption_val2017
  - flickr30k_caption
  - coco_detection
  - flickr30k_entities_test
  - refcoco
  - refcoco_plus
  - refcocog
  - refcoco_seg
  - refcoco_plus_seg
  - refcocog_seg
  - vqav2_val
  - vqav2_testdev
  - coco_instance_segmentation
  - ade20k
  - ade20k_by_referring
