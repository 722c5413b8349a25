include: coco_caption_val2017
task: coco_retrieval_val2017
kind: retrieval
description: "COCO retrieval on the 5,000 images of val2017, which is not the Karpathy split."
generation: null
columns: {captions: references}
