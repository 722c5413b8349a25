task: aro_${part}_order
kind: caption_choice
version: 1
citation: "Yuksekgonul et al. 2023, ARO, arXiv 2210.01936"
dataset:
  split: test
columns:
  image: images
  captions: [correct_caption]
  foils: [hard_text_1, hard_text_2, hard_text_3, hard_text_4]
# A shuffle can leave the words as they were. Such a foil costs nothing in the authors' scorer or in MTEB's.
repeated_foils: drop
expand:
  part:
    coco:
      description: "ARO: a COCO caption among four shuffles of its words."
      dataset: {path: mteb/ARO-COCO-order, revision: 53c20afc02a87fed8c0245dde2e00f054da4b861, rows: 25010}
      published:
        - {model: google/siglip-base-patch16-224, scores: {accuracy: 0.3167}, source: "MTEB, on an earlier revision of these rows"}
    flickr:
      description: "ARO: a Flickr30K caption among four shuffles of its words."
      dataset: {path: mteb/ARO-Flickr-Order, revision: e5d7f3502345b2c398a6645b4d09b44e650287bf, rows: 5000}
      published:
        - {model: google/siglip-base-patch16-224, scores: {accuracy: 0.3840}, source: "MTEB, on an earlier revision of these rows"}
