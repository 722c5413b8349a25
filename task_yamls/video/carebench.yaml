group: carebench
description: "CaReBench's three sets of captions for the same videos."
aggregate: none
tasks: [carebench_general, carebench_spatial, carebench_temporal]
