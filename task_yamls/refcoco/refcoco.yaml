group: refcoco
description: "RefCOCO comprehension. Papers report each split, so there is no average."
aggregate: none
tasks: [refcoco_val, refcoco_testA, refcoco_testB]
