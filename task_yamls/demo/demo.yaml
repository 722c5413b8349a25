group: demo
description: "Small drawn scenes with exact ground truth and no download. A model runs the parts that it can."
aggregate: none
skip_unsupported: true
tasks: [demo_foil_colour, demo_foil_shape, demo_grounding]
