group: refcocog_seg
description: "RefCOCOg segmentation. Papers report each split, so there is no average."
aggregate: none
tasks: [refcocog_seg_val, refcocog_seg_test]
