group: refcocog
description: "RefCOCOg comprehension. Papers report each split, so there is no average."
aggregate: none
tasks: [refcocog_val, refcocog_test]
