group: grefcoco_seg
description: "gRefCOCO segmentation. Papers report each split, so there is no average."
aggregate: none
tasks: [grefcoco_seg_val, grefcoco_seg_testA, grefcoco_seg_testB]
