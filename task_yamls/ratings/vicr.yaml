group: vicr
description: "VICR's three splits."
aggregate: none
tasks: [vicr_test, vicr_val, vicr_train]
