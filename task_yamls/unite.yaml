group: unite
description: "UNITE's evaluation: short and long captions, video, composed queries and MMEB."
aggregate: none
tasks:
  - flickr30k_retrieval
  - coco_retrieval
  - urban1k
  - docci
  - sharegpt4v
  - msrvtt
  - msvd
  - didemo
  - carebench
  - webvid_covr
  - mmeb
