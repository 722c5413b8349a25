include: _aro_relation.yaml
task: aro_relation
description: "ARO: the two sides of a relation are swapped. The paper's mean over types, on the authors' files and cropped photos."
dataset:
  local: aro/visual_genome_relation.json
  manual: "Download it from https://drive.google.com/uc?id=1kX2iCHEv0CADL8dSO1nMdW-V0NqIAiP3, or run aro_relation_pooled, which fetches its own rows."
  media_root:
    local: aro/images
    manual: "Download vgr_vga_images.zip from https://drive.google.com/uc?id=1qaPlrwhGNMrR3a11iopZUT_GPP_LrgP9 and unpack it."
columns:
  image: image_path
  crop: [bbox_x, bbox_y, bbox_w, bbox_h]
published:
  - {model: google/siglip-base-patch16-224, scores: {mean_over_types: 0.3512}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
