include: ade20k.yaml
task: ade20k_by_referring
description: "ADE20K, asking for each of the 150 classes by name. Our own protocol: no paper's figure is comparable."
method: referring
