task: demo_${name}
kind: detection
version: 1
license: MIT
dataset:
  format: drawn_scenes
  options: {count: 50}
metrics: [ap, ap50]
generation:
  max_new_tokens: 128
expand:
  name:
    detection:
      description: "Drawn scenes: the box and form of every shape."
    instance_segmentation:
      description: "Drawn scenes: the mask and form of every shape."
      iou_type: segm
