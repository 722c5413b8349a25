group: demo
description: "Small drawn scenes with exact ground truth and no download. A model runs the parts that it can."
aggregate: none
skip_unsupported: true
tasks:
  - demo_foil_colour
  - demo_foil_shape
  - demo_grounding
  - demo_caption
  - demo_detection
  - demo_instance_segmentation
  - demo_referring_segmentation
  - demo_retrieval
  - demo_classification
