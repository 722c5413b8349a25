task: sugarcrepe_${part}
kind: foil
version: 1
citation: "Hsieh et al. 2023, SugarCrepe, arXiv 2306.14610"
license: "MIT for the annotations; each image keeps its own terms"
dataset:
  path: https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data/${part}.json
  local: sugarcrepe/${part}.json
  media_root:
    path: http://images.cocodataset.org/val2017
    local: coco/val2017
# Many true captions end in a space or a line break. A contrastive model's tokenizer drops it, but a likelihood would count it.
columns:
  image: filename
  caption: "{{ caption | trim }}"
  foil: "{{ negative_caption | trim }}"
metrics: [pairwise_accuracy]
expand:
  part:
    add_att:
      description: "SugarCrepe: an attribute is added."
      dataset: {rows: 692}
      published:
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.8382}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
    add_obj:
      description: "SugarCrepe: an object is added."
      dataset: {rows: 2062}
      published:
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.8914}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
    replace_att:
      description: "SugarCrepe: an attribute is replaced."
      dataset: {rows: 788}
      published:
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.8668}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
    replace_obj:
      description: "SugarCrepe: an object is replaced."
      dataset: {rows: 1652}
      published:
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.9534}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
    replace_rel:
      description: "SugarCrepe: a relation is replaced."
      dataset: {rows: 1406}
      published:
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.7041}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
    swap_att:
      description: "SugarCrepe: two attributes are swapped."
      dataset: {rows: 666}
      published:
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.7147}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
    swap_obj:
      description: "SugarCrepe: two objects are swapped."
      dataset: {rows: 245}
      published:
        - {model: google/siglip-base-patch16-224, scores: {pairwise_accuracy: 0.5959}, source: "Oh et al. 2024, ytaek-oh/vl_compo"}
