group: refcoco_plus_seg
description: "RefCOCO+ segmentation. Papers report each split, so there is no average."
aggregate: none
tasks: [refcoco_plus_seg_val, refcoco_plus_seg_testA, refcoco_plus_seg_testB]
