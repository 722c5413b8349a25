include: demo_grounding
task: example_pointing
description: "Drawn scenes: does the answer point at the named shape?"
metrics: [pointing_accuracy, accuracy@0.5]
