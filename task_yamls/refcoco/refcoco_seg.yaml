group: refcoco_seg
description: "RefCOCO segmentation. Papers report each split, so there is no average."
aggregate: none
tasks: [refcoco_seg_val, refcoco_seg_testA, refcoco_seg_testB]
