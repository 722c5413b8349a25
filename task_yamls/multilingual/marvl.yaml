group: marvl
description: "MaRVL: the mean of its five languages."
aggregate: mean
tasks: [marvl_id, marvl_sw, marvl_ta, marvl_tr, marvl_zh]
