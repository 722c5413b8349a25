group: grefcoco
description: "gRefCOCO comprehension. Papers report each split, so there is no average."
aggregate: none
tasks: [grefcoco_val, grefcoco_testA, grefcoco_testB]
