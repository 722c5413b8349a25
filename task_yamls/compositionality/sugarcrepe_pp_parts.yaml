include: _sugarcrepe_pp.yaml
task: sugarcrepe_pp_${part}
kind: caption_choice
description: "SugarCrepe++, ${part}: the image has to prefer both true captions to the foil."
dataset:
  media_root:
    path: http://images.cocodataset.org/val2017
    local: coco/val2017
columns:
  image: filename
  captions: [caption, caption2]
  foils: [negative_caption]
