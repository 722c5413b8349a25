group: xvnli
description: "XVNLI: the mean of its five languages."
aggregate: mean
tasks: [xvnli_en, xvnli_ar, xvnli_es, xvnli_fr, xvnli_ru]
