group: multilingual_clipscore
description: "Judges a caption metric as Gomes et al. 2025 do: human ratings, VALSE, XVNLI and MaRVL."
aggregate: none
tasks: [flickr8k_expert, flickr8k_cf, composite, vicr, valse, xvnli, marvl]
