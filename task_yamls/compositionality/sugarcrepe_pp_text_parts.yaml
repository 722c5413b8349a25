include: _sugarcrepe_pp.yaml
task: sugarcrepe_pp_text_${part}
kind: paraphrase
description: "SugarCrepe++, ${part}, text only: the two true captions have to be closer to each other than to the foil."
columns:
  paraphrase: caption2
  foil: negative_caption
  group: filename
