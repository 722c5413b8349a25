group: refcoco_plus
description: "RefCOCO+ comprehension. Papers report each split, so there is no average."
aggregate: none
tasks: [refcoco_plus_val, refcoco_plus_testA, refcoco_plus_testB]
